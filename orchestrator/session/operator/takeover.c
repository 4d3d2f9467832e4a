#include "orchestrator/session/operator/takeover.h"

#include "base/memory.h"
#include "base/text.h"

#define ABSENCE_MS 60000
#define MAX_IN_FLIGHT 1000 /* of input that a busy page has not taken yet; more is dropped */
#define LAST_INPUT_MS 500

struct takeover {
    struct session *session;
    struct dialogs *dialogs;
    struct typing *typing;
    struct handoff *handoff;
    int in_flight;
    bool is_releasing; /* it waits for the holder's last input */
    bool is_holder_watching;
    struct timer *absence, *last_input;
    struct subscribers subscribers;
};

void takeover_subscribe(struct takeover *takeover, const struct takeover_events *events,
                        void *user) {
    subscribers_add(&takeover->subscribers, events, user);
}

json_t *takeover_describe(const struct takeover *takeover) {
    return json_pack("{ss? sO?}", "holder", session_holder(takeover->session), "handoff",
                     handoff_pending(takeover->handoff));
}

static bool holds_running_session(const struct takeover *takeover, const char *key) {
    return text_equals(session_holder(takeover->session), key) &&
           takeover->session->state == SESSION_RUNNING;
}

/* `why_lost` is NULL if the holder let go. Only that answers a handoff, since otherwise the task is
 * not done. */
static void return_control(struct takeover *takeover, const char *why_lost) {
    struct session *session = takeover->session;
    takeover->is_releasing = false;
    timer_stop(takeover->absence);
    timer_stop(takeover->last_input);
    struct action action = {"operator", session->holder, "relay", "takeover"};
    json_t *fields =
        json_pack("{ss ss*}", "change", why_lost ? "abandon" : "release", "reason", why_lost);
    if (!journal_write(session->journal, &action, fields))
        return;
    if (session_config_is_login(&session->config)) {
        session_end(session, "released", NULL, session->holder);
    } else {
        if (!why_lost)
            handoff_complete(takeover->handoff, session->holder);
        session_set_holder(session, NULL);
    }
    SUBSCRIBERS_EMIT(&takeover->subscribers, takeover_events, on_returned);
}

static void on_last_input_landed(void *user) {
    return_control(user, NULL);
}

/* No client was told of a dialog that is still open, so it would stop the page for good. */
static void take_away(struct takeover *takeover, const char *why) {
    dialogs_dismiss_all(takeover->dialogs);
    return_control(takeover, why);
}

static void on_absence(void *user) {
    struct takeover *takeover = user;
    if (takeover->is_holder_watching)
        timer_start(takeover->absence, ABSENCE_MS);
    else
        take_away(takeover, "no viewer was open and nothing was done for 60 s");
}

static void note_presence(struct takeover *takeover, const char *key) {
    if (holds_running_session(takeover, key))
        timer_start(takeover->absence, ABSENCE_MS);
}

void takeover_set_holder_watching(struct takeover *takeover, bool is_watching) {
    if (takeover->is_holder_watching && !is_watching)
        note_presence(takeover, session_holder(takeover->session));
    takeover->is_holder_watching = is_watching;
}

void takeover_revoke(struct takeover *takeover, const char *key) {
    if (holds_running_session(takeover, key))
        take_away(takeover, "the key was revoked");
}

bool takeover_take(struct takeover *takeover, const char *key, bool force, struct error *err) {
    struct session *session = takeover->session;
    const char *holder = session_holder(session);
    if (takeover->is_releasing)
        return error_set(err, ERR_CONFLICT, "control is being handed back; try again");
    if (text_equals(holder, key))
        return true;
    if (holder && !force)
        return error_set(err, ERR_CONFLICT,
                         "%s has control; wait for them, or take it with \"force\": true", holder);
    if (!journal_require(session->journal, &(struct action){"operator", key, "relay", "takeover"},
                         json_pack("{ss ss*}", "change", "take", "from", holder), err))
        return false;
    session_set_holder(session, key);
    note_presence(takeover, key);
    return true;
}

bool takeover_check_holder(struct takeover *takeover, const char *key, struct error *err) {
    note_presence(takeover, key);
    if (!holds_running_session(takeover, key) || takeover->is_releasing)
        return error_set(err, ERR_CONFLICT, "this key does not have control; take it first");
    return true;
}

bool takeover_release(struct takeover *takeover, const char *key, struct error *err) {
    if (!takeover_check_holder(takeover, key, err))
        return false;
    dialogs_dismiss_all(takeover->dialogs);
    takeover->is_releasing = true;
    timer_start(takeover->last_input, takeover->in_flight ? LAST_INPUT_MS : 0);
    return true;
}

bool takeover_log_act(struct takeover *takeover, const char *key, const char *type, json_t *fields,
                      struct error *err) {
    struct session *session = takeover->session;
    json_auto_t *owned = fields;
    if (!takeover_check_holder(takeover, key, err))
        return false;
    if (!session->holder_has_acted) /* what the agent typed comes before the person's first act */
        typing_yield(takeover->typing);
    session->holder_has_acted = true;
    session_note_activity(session, ACTIVITY_OPERATOR);
    return journal_require(session->journal, &(struct action){"operator", key, "relay", type},
                           take_json(&owned), err);
}

static void on_input_landed(void *user, const struct cdp_message *reply) {
    (void)reply;
    struct takeover *takeover = user;
    takeover->in_flight--;
    if (!takeover->in_flight && takeover->is_releasing)
        timer_start(takeover->last_input, 0);
}

bool takeover_send_input(struct takeover *takeover, const char *cdp_session, const char *method,
                         json_t *params) {
    if (takeover->in_flight >= MAX_IN_FLIGHT)
        return false;
    if (!cdp_call(takeover->session->pipe, cdp_session, method, json_incref(params),
                  on_input_landed, takeover))
        return false;
    takeover->in_flight++;
    return true;
}

/* A client would answer a dialog that is the person's, and could read what they typed into it. */
static bool filter(void *user, const char *method, struct cdp_message *message,
                   struct bytes *scratch) {
    const struct takeover *takeover = user;
    (void)method;
    (void)scratch;
    return !session_holder(takeover->session) ||
           !(text_starts(message->method, "Page.javascriptDialog") ||
             text_equals(message->method, "Page.fileChooserOpened"));
}

static void start(void *user) {
    struct takeover *takeover = user;
    struct error log_failed; /* which ends the session */
    if (session_config_is_login(&takeover->session->config))
        takeover_take(takeover, session_key(takeover->session), false, &log_failed);
}

static void stop(void *user) {
    struct takeover *takeover = user;
    timer_stop(takeover->absence);
    timer_stop(takeover->last_input);
    takeover->is_releasing = false;
}

struct takeover *takeover_new(struct session *session, struct dialogs *dialogs,
                              struct typing *typing, struct handoff *handoff) {
    struct takeover *takeover = memory_new(sizeof *takeover);
    *takeover = (struct takeover){session, dialogs, typing, .handoff = handoff};
    takeover->absence = timer_new(session->loop, on_absence, takeover);
    takeover->last_input = timer_new(session->loop, on_last_input_landed, takeover);
    return takeover;
}

static void destroy(void *user) {
    struct takeover *takeover = user;
    timer_free(takeover->absence);
    timer_free(takeover->last_input);
    free(takeover);
}

const struct part takeover_part = {.start = start, .stop = stop, .free = destroy};
const struct command_handler takeover_commands = {.filter = filter};
