#include "orchestrator/server/sessions/active_session.h"

#include "base/clock.h"
#include "base/memory.h"
#include "orchestrator/wire/messages.h"

/* A wait is for one of these, or for the answer to the question with a positive number. */
enum { AWAIT_FINISH = -2, AWAIT_START = -1 };

struct session_wait {
    LIST_ENTRY(session_wait) link;
    int64_t awaited;
    session_fn *on_event;
    result_fn *on_answer;
    void *user;
};

struct active_session *active_session_new(uv_loop_t *loop, json_t *record,
                                          const struct policy *policy, struct host_link *host) {
    struct active_session *session = memory_new(sizeof *session);
    *session = (struct active_session){
        .references = 1,
        .loop = loop,
        .policy = policy,
        .created_ms = clock_parse(json_text_or(record, "createdAt", "")),
        .record = record,
        .host = host,
    };
    TEXT_SET(session->id, json_text_at(record, "id"));
    TEXT_SET(session->identity, json_text_at(record, "identity"));
    TEXT_SET(session->key, json_text_at(record, "key"));
    return session;
}

struct active_session *active_session_ref(struct active_session *session) {
    session->references++;
    return session;
}

void active_session_unref(struct active_session *session) {
    if (!session || --session->references)
        return;
    policy_unref(session->policy);
    json_decref(session->record);
    json_decref(session->hold);
    json_decref(session->attention);
    json_decref(session->usage);
    free(session);
}

json_t *active_session_log_fields(const struct active_session *session, const char *event) {
    return json_pack("{ss ss ss ss}", "event", event, "session", session->id, "identity",
                     session->identity, "key", session->key);
}

json_t *active_session_find_link(const struct active_session *session, const char *id) {
    size_t index;
    json_t *link;
    json_array_foreach (json_at(session->record, "links"), index, link)
        if (text_equals(json_text_at(link, "id"), id))
            return link;
    return NULL;
}

void active_session_set_hold(struct active_session *session, const json_t *hold) {
    json_decref(session->hold);
    session->hold = json_deep_copy(hold);
}

json_t *active_session_document(const struct active_session *session) {
    json_t *document = json_copy(session->record);
    json_object_set(document, "hold", session->hold ?: json_null());
    json_object_set(document, "erased", json_null());
    return document;
}

void active_session_tell(struct active_session *session, json_t *message) {
    host_link_send(session->host, message);
}

int active_session_connect(const struct active_session *session, struct error *err) {
    if (session->host)
        return host_link_connect(session->host, err);
    error_set(err, ERR_CONFLICT, "the session has ended");
    return -1;
}

static struct session_wait *add_wait(struct active_session *session, struct session_wait wanted) {
    struct session_wait *wait = memory_new(sizeof *wait);
    *wait = wanted;
    LIST_INSERT_HEAD(&session->waits, wait, link);
    return wait;
}

struct session_wait *active_session_await_finish(struct active_session *session,
                                                 session_fn *on_finished, void *user) {
    return add_wait(session, (struct session_wait){
                                 .awaited = AWAIT_FINISH, .on_event = on_finished, .user = user});
}

struct session_wait *active_session_await_start(struct active_session *session,
                                                session_fn *on_started, void *user) {
    return add_wait(session, (struct session_wait){
                                 .awaited = AWAIT_START, .on_event = on_started, .user = user});
}

void active_session_cancel_wait(struct session_wait *wait) {
    if (wait)
        LIST_REMOVE(wait, link);
    free(wait);
}

/* A NULL `answer` means that the session has finished without one. */
static bool check_answer(const json_t *answer, struct error *err) {
    int64_t kind = answer ? json_int_or(answer, "kind", 0) : ERR_CONFLICT;
    if (!kind)
        return true;
    if (kind < ERR_INVALID || kind > ERR_SYSTEM)
        kind = ERR_SYSTEM;
    return error_set(err, (enum error_kind)kind, "%s",
                     json_text_or(answer, "message", "the session has ended"));
}

void active_session_ask(struct active_session *session, json_t *message, result_fn *on_answer,
                        void *user) {
    int64_t number = ++session->last_question;
    json_put(message, "ask", json_integer(number));
    active_session_tell(session, message);
    if (session->state != SESSION_FINISHED) {
        add_wait(session,
                 (struct session_wait){.awaited = number, .on_answer = on_answer, .user = user});
        return;
    }
    struct error err;
    check_answer(NULL, &err);
    callback_result(session->loop, on_answer, user, NULL, &err);
}

/* Every wait ends with the session. */
static struct session_wait *find_due(const struct active_session *session, int64_t event) {
    struct session_wait *wait;
    LIST_FOREACH (wait, &session->waits, link)
        if (event == AWAIT_FINISH || wait->awaited == event)
            return wait;
    return NULL;
}

/* The search begins anew each time, because a callback may add or cancel waits. */
static void report(struct active_session *session, int64_t event, json_t *answer) {
    for (struct session_wait *wait; (wait = find_due(session, event));) {
        struct session_wait due = *wait;
        struct error err;
        active_session_cancel_wait(wait);
        if (due.on_event)
            due.on_event(due.user, session);
        else if (check_answer(answer, &err))
            due.on_answer(due.user, answer, NULL);
        else
            due.on_answer(due.user, NULL, &err);
    }
}

void active_session_report_start(struct active_session *session) {
    report(session, AWAIT_START, NULL);
}

void active_session_report_answer(struct active_session *session, json_t *answer) {
    int64_t number = json_int_or(answer, "ask", 0);
    if (number > 0)
        report(session, number, answer);
}

void active_session_report_finish(struct active_session *session) {
    session->state = SESSION_FINISHED;
    report(session, AWAIT_FINISH, NULL);
}

struct description {
    struct active_session *session;
    result_fn *on_document;
    void *user;
};

static void send_description(void *user, struct active_session *session) {
    AUTO_FREE struct description *description = user;
    json_auto_t *document = active_session_document(session);
    description->on_document(description->user, document, NULL);
    active_session_unref(session);
}

/* Without an answer, the record is shown as it is. */
static void on_report(void *user, json_t *answer, const struct error *failure) {
    struct active_session *session = ((struct description *)user)->session;
    if (!failure) {
        json_object_set(session->record, "usage", json_object_get(answer, "usage"));
        json_object_set(session->record, "files", json_object_get(answer, "files"));
    }
    send_description(user, session);
}

void active_session_describe(struct active_session *session, bool fresh, result_fn *on_document,
                             void *user) {
    if (!fresh && session->state != SESSION_ENDING) {
        callback_result(session->loop, on_document, user, active_session_document(session), NULL);
        return;
    }
    struct description *description = memory_new(sizeof *description);
    *description = (struct description){active_session_ref(session), on_document, user};
    if (session->state == SESSION_ENDING)
        active_session_await_finish(session, send_description, description);
    else
        active_session_ask(session, json_pack("{ss}", "type", MESSAGE_REPORT), on_report,
                           description);
}
