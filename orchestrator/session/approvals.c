#include "orchestrator/session/approvals.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "cdp/scan.h"
#include "identity/policy/policy.h"
#include "identity/requests/request_rules.h"
#include "orchestrator/session/body_mask.h"
#include "orchestrator/session/clients.h"
#include "orchestrator/session/control.h"
#include "orchestrator/session/notices.h"
#include "orchestrator/session/requests.h"

#include <sys/queue.h>

struct approval {
    TAILQ_ENTRY(approval) link;
    struct approvals *approvals;
    json_t *paused, *shown;
    size_t size;
    struct timer *deadline;
};

struct approvals {
    struct session *session;
    TAILQ_HEAD(, approval) waiting;
    size_t count, bytes;
    int last_number;
};

/* Bodies stay out of the log, as commands' parameters do, unless the policy asks for those. */
static bool log_verdict(const struct approval *approval, const char *actor, const char *key,
                        const char *verdict, const char *reason) {
    static const char *const kept[] = {"id", "method", "url", "rule"};
    struct session *session = approval->approvals->session;
    json_t *fields = json_pack("{ss so*}", "verdict", verdict, "reason", json_clean(reason));
    for (size_t i = 0; i < COUNT(kept); i++)
        json_object_set(fields, kept[i], json_object_get(approval->shown, kept[i]));
    if (text_equals(verdict, "wait") &&
        text_equals(json_text_at(session->policy, "recording.commands"), "full"))
        json_object_set(fields, "body", json_object_get(approval->shown, "body"));
    return session_log(session, &(struct action){actor, key, key ? "relay" : "browser", "approval"},
                       fields);
}

/* It leaves the list first, since a log that fails ends the session, which settles the others. */
static bool settle(struct approval *approval, const char *key, const char *verdict,
                   const char *reason) {
    struct approvals *approvals = approval->approvals;
    struct session *session = approvals->session;
    TAILQ_REMOVE(&approvals->waiting, approval, link);
    approvals->count--;
    approvals->bytes -= approval->size;
    bool logged = log_verdict(approval, key ? "operator" : "system", key, verdict, reason);
    AUTO_FREE char *why = memory_format("it needs approval by the rule %s, and was denied%s%s",
                                        json_text_at(approval->shown, "rule"), reason ? ": " : "",
                                        reason ? reason : "");
    if (logged && text_equals(verdict, "approve"))
        requests_let_go(session, approval->paused);
    else if (text_equals(verdict, "withdraw")) /* in case a renderer lied about that */
        requests_fail(session, approval->paused);
    else
        requests_turn_away(session, approval->paused, why);
    clients_note_activity(session->clients);
    notices_attention(session->notices);
    timer_free(approval->deadline);
    json_decref(approval->paused);
    json_decref(approval->shown);
    free(approval);
    return logged;
}

static void nobody_answered(void *user) {
    settle(user, NULL, "deny", "nobody answered within limits.approvalSeconds");
}

static void add_body(const struct session *session, const json_t *request, json_t *shown) {
    AUTO_BODY struct request_body body = {0};
    AUTO_BYTES struct bytes masked = {.limit = APPROVAL_BODY_LIMIT};
    struct body_masking masking = {session->masked_parameters,
                                   json_at(session->policy, "recording.maskFields")};
    struct error err;
    bool whole = request_body_read(request, &body, &err) && !body.gap_count;
    whole &= body_mask(body.type, bytes_span(&body.bytes), &masking, &masked);
    /* What was cut off may end in the start of a secret, which could no longer be found. */
    size_t limit = masked.len < masked.limit ? 3 * APPROVAL_BODY_LIMIT : APPROVAL_BODY_LIMIT / 2;
    json_put(shown, "contentType", session_text(session, span_of(body.type), 200));
    json_put(shown, "body", session_text(session, bytes_span(&masked), limit));
    json_put(shown, "bodyBytes", json_integer((json_int_t)body.bytes.len));
    json_put(shown, "bodyComplete", json_boolean(whole && masked.len < masked.limit));
}

void approvals_ask(struct approvals *approvals, json_t *paused, size_t size, int rule) {
    struct session *session = approvals->session;
    const json_t *request = json_object_get(paused, "request");
    int64_t now = clock_wall_ms();
    int64_t wait_ms =
        1000 * json_int_or(session->policy, "limits.approvalSeconds", POLICY_APPROVAL_SECONDS);
    struct approval *approval = memory_new(sizeof *approval);
    *approval =
        (struct approval){.approvals = approvals, .paused = json_incref(paused), .size = size};
    approval->deadline = timer_new(session->loop, nobody_answered, approval);
    approval->shown = json_pack(
        "{so so so so ss ss}", "id",
        json_sprintf("%s-%d", json_text_at(session->terms, "session.id"), ++approvals->last_number),
        "method", json_clean_span(json_span(json_at(request, "method")), 40), "url",
        session_url(session, json_span(json_at(request, "url"))), "rule",
        json_sprintf("requests[%d]", rule), "requestedAt", clock_format(now).text, "expiresAt",
        clock_format(now + wait_ms).text);
    bool has_room =
        approvals->count < APPROVALS_MAX && approvals->bytes + size <= APPROVALS_MAX_BYTES;
    if (has_room && session->state == SESSION_RUNNING) {
        add_body(session, request, approval->shown);
        log_verdict(approval, "page", NULL, "wait", NULL);
    }
    TAILQ_INSERT_TAIL(&approvals->waiting, approval, link);
    approvals->count++;
    approvals->bytes += size;
    if (!has_room || session->state != SESSION_RUNNING) {
        settle(approval, NULL, "deny",
               has_room ? "the session ended" : "16 requests or 128 MiB wait for approval already");
        return;
    }
    timer_start(approval->deadline, wait_ms);
    notices_attention(session->notices);
}

void approvals_decide(struct approvals *approvals, const json_t *note) {
    struct control *control = approvals->session->control;
    struct approval *approval;
    TAILQ_FOREACH (approval, &approvals->waiting, link)
        if (json_equal(json_at(approval->shown, "id"), json_at(note, "id")))
            break;
    if (!approval)
        control_refuse(
            control, note,
            &(struct error){ERR_NOT_FOUND,
                            "no such request waits; it has been decided, or its time ran out"});
    else if (!settle(approval, json_text_at(note, "key"),
                     text_equals(json_text_at(note, "decision"), "approve") ? "approve" : "deny",
                     json_text_at(note, "reason")))
        control_refuse(
            control, note,
            &(struct error){ERR_UNAVAILABLE,
                            "it cannot be written to the action log, so the request was not sent"});
    else
        control_answer(control, note,
                       json_pack("{s{sO sO}}", "state", "id", json_at(note, "id"), "decision",
                                 json_at(note, "decision")));
}

void approvals_event(struct approvals *approvals, const struct cdp_message *event) {
    struct approval *approval;
    if (!approvals->count || !text_equals(event->method, "Network.loadingFailed"))
        return;
    TAILQ_FOREACH (approval, &approvals->waiting, link)
        if (cdp_string_equals(cdp_find(event->params, "requestId"),
                              json_text_or(approval->paused, "networkId", "-")))
            break;
    if (approval)
        settle(approval, NULL, "withdraw", "the page gave it up while it waited");
}

json_t *approvals_list(const struct approvals *approvals) {
    json_t *list = json_array();
    const struct approval *approval;
    TAILQ_FOREACH (approval, &approvals->waiting, link)
        json_array_append(list, approval->shown);
    return list;
}

bool approvals_waiting(const struct approvals *approvals) {
    return approvals->count > 0;
}

void approvals_stop(struct approvals *approvals) {
    while (approvals->count)
        settle(TAILQ_FIRST(&approvals->waiting), NULL, "deny", "the session ended");
}

struct approvals *approvals_new(struct session *session) {
    struct approvals *approvals = memory_new(sizeof *approvals);
    approvals->session = session;
    TAILQ_INIT(&approvals->waiting);
    return approvals;
}

void approvals_free(struct approvals *approvals) {
    free(approvals);
}
