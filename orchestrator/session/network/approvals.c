#include "orchestrator/session/network/approvals.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/core/journal.h"
#include "orchestrator/session/network/body_mask.h"
#include "orchestrator/wire/messages.h"

#define MAX_WAITING 16
#define MAX_WAITING_BYTES (128 * MIB)
#define PROBE_MS 500
#define SHOWN_BODY_LIMIT (32 * KIB)

enum outcome { APPROVED, DENIED, WITHDRAWN };

struct approval {
    TAILQ_ENTRY(approval) link;
    struct approvals *approvals;
    struct paused_request *paused;
    json_t *shown; /* to an approver */
    struct timer *deadline, *probe;
};

struct approvals {
    struct session *session;
    struct server_channel *server;
    const struct masking *masking;
    TAILQ_HEAD(, approval) waiting;
    size_t count, bytes;
    int last_number;
    json_t *intent; /* what the agent gave as the reason for its latest tool call, or NULL */
    struct subscribers subscribers;
};

void approvals_subscribe(struct approvals *approvals, const struct approvals_events *events,
                         void *user) {
    subscribers_add(&approvals->subscribers, events, user);
}

static json_t *entry_fields(const struct approval *approval, const char *verdict,
                            const char *reason) {
    static const char *const kept[] = {"id", "method", "url", "rule"};
    json_t *fields = json_pack("{ss so*}", "verdict", verdict, "reason", json_clean(reason));
    for (size_t i = 0; i < COUNT(kept); i++)
        json_object_set(fields, kept[i], json_object_get(approval->shown, kept[i]));
    return fields;
}

/* The body stays out of the log, as commands' parameters do, unless the policy asks for those. */
static void log_wait(const struct approval *approval) {
    struct session *session = approval->approvals->session;
    json_t *fields = entry_fields(approval, "wait", NULL);
    if (session->policy->recording.commands == COMMANDS_FULL)
        json_object_set(fields, "body", json_object_get(approval->shown, "body"));
    journal_write(session->journal, &(struct action){"page", NULL, "browser", "approval"}, fields);
}

static bool log_outcome(const struct approval *approval, enum outcome outcome, const char *key,
                        const char *reason) {
    static const char *const verdicts[] = {"approve", "deny", "withdraw"};
    struct action action = {"system", NULL, "browser", "approval"};
    if (key)
        action = (struct action){"operator", key, "relay", "approval"};
    return journal_write(approval->approvals->session->journal, &action,
                         entry_fields(approval, verdicts[outcome], reason));
}

static void deny(struct paused_request *paused, const char *reason) {
    AUTO_FREE char *why =
        memory_format("it needs approval by the rule %s, and was denied%s%s", paused->approval_rule,
                      reason ? ": " : "", reason ? reason : "");
    paused_request_refuse(paused, &(struct request_refusal){.reason = why, .shows_page = true});
}

/* Frees the approval, which must not be in the list. Returns whether the outcome was logged. */
static bool conclude(struct approval *approval, enum outcome outcome, const char *key,
                     const char *reason) {
    struct approvals *approvals = approval->approvals;
    bool is_logged = log_outcome(approval, outcome, key, reason);
    if (outcome == APPROVED && is_logged) {
        SUBSCRIBERS_EMIT(&approvals->subscribers, approvals_events, on_approved, approval->paused);
        paused_request_pass(approval->paused);
    } else if (outcome == WITHDRAWN) { /* in case a renderer lied about giving it up */
        paused_request_fail(approval->paused);
    } else {
        deny(approval->paused, reason);
    }
    timer_free(approval->deadline);
    timer_free(approval->probe);
    json_decref(approval->shown);
    free(approval);
    SUBSCRIBERS_EMIT(&approvals->subscribers, approvals_events, on_changed);
    return is_logged;
}

/* It leaves the list first, because a log that fails ends the session, which settles the others. */
static bool settle(struct approval *approval, enum outcome outcome, const char *key,
                   const char *reason) {
    struct approvals *approvals = approval->approvals;
    TAILQ_REMOVE(&approvals->waiting, approval, link);
    approvals->count--;
    approvals->bytes -= approval->paused->size;
    return conclude(approval, outcome, key, reason);
}

static void on_deadline(void *user) {
    settle(user, DENIED, NULL, "nobody answered within limits.approvalSeconds");
}

/* `named` has the approval's id. */
static struct approval *find(const struct approvals *approvals, const json_t *named) {
    struct approval *approval;
    TAILQ_FOREACH (approval, &approvals->waiting, link)
        if (json_equal(json_at(approval->shown, "id"), json_at(named, "id")))
            break;
    return approval;
}

static bool decide(struct approvals *approvals, const json_t *message, struct error *err) {
    struct approval *approval = find(approvals, message);
    if (!approval)
        return error_set(err, ERR_NOT_FOUND,
                         "no such request waits; it has been decided, its page has given it up, or "
                         "its time ran out");
    bool approves = text_equals(json_text_at(message, "decision"), "approve");
    if (!settle(approval, approves ? APPROVED : DENIED, json_text_at(message, "key"),
                json_text_at(message, "reason")))
        return error_set(err, ERR_UNAVAILABLE,
                         "it cannot be written to the action log, so the request was not sent");
    return true;
}

static void answer_decision(struct approvals *approvals, const json_t *message) {
    struct error err;
    if (!decide(approvals, message, &err)) {
        server_channel_refuse(approvals->server, message, &err);
        return;
    }
    server_channel_answer(approvals->server, message,
                          json_pack("{s{sO sO}}", "state", "id", json_at(message, "id"), "decision",
                                    json_at(message, "decision")));
}

struct probing {
    struct approvals *approvals;
    json_t *named;
};

static void on_probed(void *user, bool is_gone) {
    AUTO_FREE struct probing *probing = user;
    json_auto_t *named = probing->named;
    struct approval *approval = find(probing->approvals, named);
    if (approval && is_gone)
        settle(approval, WITHDRAWN, NULL, "its page went away while it waited");
    else if (approval)
        timer_start(approval->probe, PROBE_MS);
    if (json_at(named, "decision"))
        answer_decision(probing->approvals, named);
}

/* Withdraws the approval if its request is gone. A decision in `named` is made only after that. */
static void probe(struct approval *approval, json_t *named) {
    struct probing *probing = memory_new(sizeof *probing);
    *probing = (struct probing){approval->approvals, json_incref(named)};
    paused_request_probe(approval->paused, on_probed, probing);
}

static void on_probe_due(void *user) {
    struct approval *approval = user;
    probe(approval, approval->shown);
}

static void show_body(struct approval *approval) {
    const struct approvals *approvals = approval->approvals;
    const struct session *session = approvals->session;
    struct error err;
    const struct request_body *body = paused_request_body(approval->paused, &err);
    if (!body)
        return;
    AUTO_BYTES struct bytes masked = {.limit = SHOWN_BODY_LIMIT};
    struct body_masking masking = {masking_parameters(approvals->masking),
                                   session->policy->recording.mask_fields};
    bool is_whole = body_mask(body->type, bytes_span(&body->bytes), &masking, &masked);
    bool is_cut = masked.len >= masked.limit;
    /* A body that was cut off may end in the start of a secret, which can no longer be found. */
    size_t limit = is_cut ? SHOWN_BODY_LIMIT / 2 : 3 * SHOWN_BODY_LIMIT;
    json_t *shown = approval->shown;
    json_put(shown, "contentType", journal_text(session->journal, span_of(body->type), 200));
    json_put(shown, "body", journal_text(session->journal, bytes_span(&masked), limit));
    json_put(shown, "bodyBytes", json_integer((json_int_t)body->bytes.len));
    json_put(shown, "bodyComplete", json_boolean(is_whole && !body->gap_count && !is_cut));
}

static struct approval *approval_new(struct approvals *approvals, struct paused_request *paused,
                                     int64_t wait_ms) {
    struct session *session = approvals->session;
    int64_t now = clock_wall_ms();
    struct approval *approval = memory_new(sizeof *approval);
    *approval = (struct approval){.approvals = approvals, .paused = paused};
    approval->deadline = timer_new(session->loop, on_deadline, approval);
    approval->probe = timer_new(session->loop, on_probe_due, approval);
    approval->shown = json_pack(
        "{so so so so ss ss}", "id",
        json_sprintf("%s-%d", session_config_id(&session->config), ++approvals->last_number),
        "method", json_clean_span(span_of(paused->method), 40), "url",
        journal_url(session->journal, span_of(paused->url)), "rule",
        json_string(paused->approval_rule), "requestedAt", clock_format(now).text, "expiresAt",
        clock_format(now + wait_ms).text);
    if (paused->approval_reason[0])
        json_put(approval->shown, "finding",
                 journal_text(session->journal, span_of(paused->approval_reason), KIB));
    if (approvals->intent)
        json_object_set(approval->shown, "intent", approvals->intent);
    return approval;
}

static void on_request(void *user, struct paused_request *paused) {
    struct approvals *approvals = user;
    struct session *session = approvals->session;
    if (!paused->approval_rule[0]) {
        paused_request_pass(paused);
        return;
    }
    int64_t wait_ms = 1000 * session->policy->limits.approval_seconds;
    struct approval *approval = approval_new(approvals, paused, wait_ms);
    if (approvals->count == MAX_WAITING || approvals->bytes + paused->size > MAX_WAITING_BYTES) {
        conclude(approval, DENIED, NULL, "16 requests or 128 MiB wait for approval already");
        return;
    }
    if (session->state == SESSION_RUNNING) {
        show_body(approval);
        log_wait(approval);
    }
    if (session->state != SESSION_RUNNING) { /* also if that entry has ended it */
        conclude(approval, DENIED, NULL, "the session ended");
        return;
    }
    TAILQ_INSERT_TAIL(&approvals->waiting, approval, link);
    approvals->count++;
    approvals->bytes += paused->size;
    timer_start(approval->deadline, wait_ms);
    timer_start(approval->probe, PROBE_MS);
    SUBSCRIBERS_EMIT(&approvals->subscribers, approvals_events, on_changed);
}

static void on_decide_message(void *user, json_t *message) {
    struct approvals *approvals = user;
    struct approval *approval = find(approvals, message);
    if (approval)
        probe(approval, message);
    else
        answer_decision(approvals, message);
}

static void on_target_event(void *user, const struct target *target,
                            const struct cdp_message *event) {
    struct approvals *approvals = user;
    (void)target;
    if (!approvals->count || !text_equals(event->method, "Network.loadingFailed"))
        return;
    struct span id = cdp_find(event->params, "requestId");
    struct approval *approval;
    TAILQ_FOREACH (approval, &approvals->waiting, link)
        if (approval->paused->network_id && cdp_string_equals(id, approval->paused->network_id))
            break;
    if (approval)
        settle(approval, WITHDRAWN, NULL, "the page gave it up while it waited");
}

json_t *approvals_list(const struct approvals *approvals) {
    json_t *list = json_array();
    const struct approval *approval;
    TAILQ_FOREACH (approval, &approvals->waiting, link)
        json_array_append(list, approval->shown);
    return list;
}

bool approvals_are_waiting(const struct approvals *approvals) {
    return approvals->count > 0;
}

static void stop(void *user) {
    struct approvals *approvals = user;
    while (approvals->count)
        settle(TAILQ_FIRST(&approvals->waiting), DENIED, NULL, "the session ended");
}

static void on_entry_logged(void *user, const struct journal_entry *entry) {
    struct approvals *approvals = user;
    if (!text_equals(entry->action->type, "tool"))
        return;
    json_decref(approvals->intent);
    approvals->intent = json_deep_copy(json_at(entry->fields, "intent"));
}

static void destroy(void *user) {
    json_decref(((struct approvals *)user)->intent);
    free(user);
}

struct approvals *approvals_new(struct session *session, struct server_channel *server,
                                const struct masking *masking, struct tabs *tabs) {
    static const struct tabs_events events = {.on_target_event = on_target_event};
    static const struct journal_events journal_events = {.on_entry_logged = on_entry_logged};
    struct approvals *approvals = memory_new(sizeof *approvals);
    *approvals = (struct approvals){.session = session, .server = server, .masking = masking};
    TAILQ_INIT(&approvals->waiting);
    tabs_subscribe(tabs, &events, approvals);
    journal_subscribe(session->journal, &journal_events, approvals);
    server_channel_on_message(server, MESSAGE_DECIDE, on_decide_message, approvals);
    return approvals;
}

const struct part approvals_part = {.stop = stop, .free = destroy};
const struct request_handler approvals_requests = {.on_request = on_request};
