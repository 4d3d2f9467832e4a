#include "orchestrator/session/takeover.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "identity/policy/policy.h"
#include "orchestrator/session/capture.h"
#include "orchestrator/session/clients.h"
#include "orchestrator/session/jar.h"
#include "orchestrator/session/notices.h"
#include "orchestrator/session/steering.h"
#include "orchestrator/session/tabs.h"
#include "orchestrator/session/typing.h"
#include "orchestrator/session/viewers.h"

#define REASON_LIMIT KIB
#define MAX_IN_FLIGHT 1000 /* input that a busy page has not taken yet; more is dropped */
#define LAST_INPUT_MS 500

struct takeover {
    struct session *session;
    char holder[TEXT_NAME_SIZE];
    bool has_acted;
    int in_flight;
    json_t *release; /* the note that asked for it, while the last input is awaited */
    struct timer *absence, *last_input, *patience;
    json_t *handoff; /* {reason, since} */
    struct cdp_ticket *ticket;
    const struct cdp_client *asker;
};

const char *takeover_holder(const struct takeover *takeover) {
    return takeover->holder[0] ? takeover->holder : NULL;
}

const char *takeover_actor(const struct takeover *takeover) {
    return takeover->has_acted ? takeover_holder(takeover) : NULL;
}

bool takeover_keeps_session(const struct takeover *takeover) {
    return takeover->holder[0] || takeover->handoff;
}

json_t *takeover_describe(const struct takeover *takeover) {
    return json_pack("{ss? sO?}", "holder", takeover_holder(takeover), "handoff",
                     takeover->handoff);
}

bool takeover_hides(const struct takeover *takeover, const struct cdp_message *event) {
    return takeover->holder[0] && text_starts(event->method, "Page.javascriptDialog");
}

static bool is_login(const struct takeover *takeover) {
    return json_bool_or(takeover->session->terms, "session.login", false);
}

/* Takes `result`. */
static void close_handoff(struct takeover *takeover, json_t *result, const struct error *failure) {
    struct cdp_ticket *ticket = takeover->ticket;
    json_decref(takeover->handoff);
    takeover->handoff = NULL;
    takeover->ticket = NULL;
    takeover->asker = NULL;
    timer_stop(takeover->patience);
    if (ticket)
        cdp_ticket_reply(ticket, result, failure);
    else
        json_decref(result);
}

static void withdraw_handoff(struct takeover *takeover, const struct error *why) {
    session_log(takeover->session, &(struct action){"system", NULL, "relay", "handoff"},
                json_pack("{ss ss}", "change", "withdraw", "reason", why->message));
    close_handoff(takeover, NULL, why);
    clients_note_activity(takeover->session->clients);
    notices_attention(takeover->session->notices);
}

/* A person who has come is not hurried. */
static void nobody_came(void *user) {
    struct takeover *takeover = user;
    if (takeover->holder[0])
        timer_start(takeover->patience, TAKEOVER_ABSENCE_MS);
    else
        withdraw_handoff(takeover, &(struct error){ERR_UNAVAILABLE,
                                                   "nobody took control within timeoutSeconds"});
}

void takeover_client_left(struct takeover *takeover, const struct cdp_client *client) {
    if (takeover->asker == client)
        withdraw_handoff(takeover,
                         &(struct error){ERR_UNAVAILABLE, "the client that asked has left"});
}

void takeover_request_handoff(struct session *session, const struct cdp_command *command,
                              struct cdp_ticket *ticket) {
    static const struct schema fields[] = {
        {.key = "reason", .type = SCHEMA_TEXT, .required = true, .max = REASON_LIMIT},
        {.key = "timeoutSeconds", .type = SCHEMA_INTEGER, .min = 1, .max = POLICY_MAX_SECONDS},
        {0},
    };
    struct takeover *takeover = session->takeover;
    const struct client *client = cdp_client_user(command->client);
    json_auto_t *reason =
        session_text(session, json_span(json_at(command->params, "reason")), REASON_LIMIT);
    struct error err;
    if (!schema_check(&(struct schema){.type = SCHEMA_OBJECT, .fields = fields}, command->params,
                      &err) ||
        (takeover->handoff &&
         !error_set(&err, ERR_CONFLICT,
                    "a person has been asked for already; wait for that reply")) ||
        (!session_log(session, &(struct action){"agent", client->key, "relay", "handoff"},
                      json_pack("{sO}", "reason", reason)) &&
         !error_set(&err, ERR_UNAVAILABLE, "it cannot be written to the action log"))) {
        cdp_ticket_reply(ticket, NULL, &err);
        return;
    }
    takeover->handoff =
        json_pack("{sO ss}", "reason", reason, "since", clock_format(clock_wall_ms()).text);
    takeover->ticket = ticket;
    takeover->asker = command->client;
    if (json_at(command->params, "timeoutSeconds"))
        timer_start(takeover->patience, 1000 * json_int_or(command->params, "timeoutSeconds", 0));
    notices_attention(session->notices);
}

/* `lost` says why, unless the holder let go. Only that answers a handoff: else the task is not
 * done. */
static void return_control(struct takeover *takeover, const char *lost) {
    struct session *session = takeover->session;
    json_auto_t *asked = takeover->release;
    takeover->release = NULL;
    timer_stop(takeover->absence);
    timer_stop(takeover->last_input);
    if (!session_log(session, &(struct action){"operator", takeover->holder, "relay", "takeover"},
                     json_pack("{ss ss*}", "change", lost ? "abandon" : "release", "reason", lost)))
        return;
    if (is_login(takeover)) {
        session_end(session, "released", NULL, takeover->holder);
    } else {
        if (!lost)
            close_handoff(takeover, json_pack("{ss}", "key", takeover->holder), NULL);
        takeover->holder[0] = '\0';
        viewers_new_frame(session->viewers);
        notices_attention(session->notices);
        cdp_relay_hold(session->relay, false);
        clients_resume(session->clients);
    }
    if (asked)
        steering_answer(session, asked);
}

static void last_input_landed(void *user) {
    return_control(user, NULL);
}

static void check_presence(void *user) {
    struct takeover *takeover = user;
    if (viewers_include(takeover->session->viewers, takeover->holder)) {
        timer_start(takeover->absence, TAKEOVER_ABSENCE_MS);
        return;
    }
    tabs_dismiss_dialogs(takeover->session->tabs);
    return_control(takeover, "no viewer was open and nothing was done for 60 s");
}

void takeover_note_presence(struct takeover *takeover, const char *key) {
    if (text_equals(takeover->holder, key) && takeover->session->state == SESSION_RUNNING)
        timer_start(takeover->absence, TAKEOVER_ABSENCE_MS);
}

void takeover_revoke(struct takeover *takeover, const char *key) {
    if (!text_equals(takeover_holder(takeover), key) || takeover->session->state != SESSION_RUNNING)
        return;
    tabs_dismiss_dialogs(takeover->session->tabs);
    return_control(takeover, "the key was revoked");
}

bool takeover_take(struct takeover *takeover, const char *key, bool force, struct error *err) {
    struct session *session = takeover->session;
    const char *holder = takeover_holder(takeover);
    if (takeover->release)
        return error_set(err, ERR_CONFLICT, "control is being handed back; try again");
    if (text_equals(holder, key))
        return true;
    if (holder && !force)
        return error_set(err, ERR_CONFLICT,
                         "%s has control; wait for them, or take it with \"force\": true", holder);
    if (!session_log(session, &(struct action){"operator", key, "relay", "takeover"},
                     json_pack("{ss ss*}", "change", "take", "from", holder)))
        return error_set(err, ERR_UNAVAILABLE, "it cannot be written to the action log");
    TEXT_SET(takeover->holder, key);
    viewers_new_frame(takeover->session->viewers);
    takeover->has_acted = false;
    takeover_note_presence(takeover, key);
    cdp_relay_hold(session->relay, true);
    notices_attention(session->notices);
    return true;
}

bool takeover_check_holder(struct takeover *takeover, const char *key, struct error *err) {
    takeover_note_presence(takeover, key);
    return (text_equals(takeover_holder(takeover), key) && !takeover->release &&
            takeover->session->state == SESSION_RUNNING) ||
           error_set(err, ERR_CONFLICT, "this key does not have control; take it first");
}

/* No client was told of a dialog that is still open, so it would stop the page for good. */
bool takeover_release(struct takeover *takeover, const char *key, json_t *asked,
                      struct error *err) {
    if (!takeover_check_holder(takeover, key, err))
        return false;
    tabs_dismiss_dialogs(takeover->session->tabs);
    takeover->release = json_incref(asked);
    timer_start(takeover->last_input, takeover->in_flight ? LAST_INPUT_MS : 0);
    return true;
}

bool takeover_record(struct takeover *takeover, const char *key, const char *type, json_t *fields,
                     struct error *err) {
    struct session *session = takeover->session;
    json_auto_t *owned = fields;
    if (!takeover_check_holder(takeover, key, err))
        return false;
    if (!takeover->has_acted)
        typing_yield(session->typing);
    takeover->has_acted = true;
    capture_note_activity(session->capture);
    jar_note_activity(session->jar);
    return session_log(session, &(struct action){"operator", key, "relay", type},
                       json_incref(owned)) ||
           error_set(err, ERR_UNAVAILABLE, "it cannot be written to the action log");
}

static void input_landed(void *user, const struct cdp_message *reply) {
    (void)reply;
    struct takeover *takeover = user;
    if (!--takeover->in_flight && takeover->release)
        timer_start(takeover->last_input, 0);
}

bool takeover_send(struct takeover *takeover, const char *cdp_session, const char *method,
                   json_t *params) {
    bool sent = takeover->in_flight < MAX_IN_FLIGHT &&
                cdp_call(takeover->session->pipe, cdp_session, method, json_incref(params),
                         input_landed, takeover);
    takeover->in_flight += sent;
    return sent;
}

void takeover_start(struct takeover *takeover) {
    struct error log_failed; /* which ends the session */
    if (is_login(takeover))
        takeover_take(takeover, session_key(takeover->session), false, &log_failed);
}

void takeover_stop(struct takeover *takeover) {
    timer_stop(takeover->absence);
    timer_stop(takeover->last_input);
    json_decref(takeover->release);
    takeover->release = NULL;
    close_handoff(
        takeover, NULL,
        &(struct error){ERR_UNAVAILABLE, "the session ended before control was handed back"});
    if (takeover->session->relay)
        cdp_relay_hold(takeover->session->relay, true);
}

struct takeover *takeover_new(struct session *session) {
    struct takeover *takeover = memory_new(sizeof *takeover);
    takeover->session = session;
    takeover->absence = timer_new(session->loop, check_presence, takeover);
    takeover->last_input = timer_new(session->loop, last_input_landed, takeover);
    takeover->patience = timer_new(session->loop, nobody_came, takeover);
    return takeover;
}

void takeover_free(struct takeover *takeover) {
    timer_free(takeover->absence);
    timer_free(takeover->last_input);
    timer_free(takeover->patience);
    free(takeover);
}
