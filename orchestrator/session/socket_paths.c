#include "orchestrator/session/socket_paths.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "orchestrator/session/requests.h"
#include "orchestrator/session/tabs.h"

#define FLUSH_MS 5000
#define MAX_KNOWN 5000 /* past it, no further WebSocket is vouched for */

struct socket_paths {
    struct session *session;
    json_t *connecting; /* by Network's id: {place, session}, and `rule` if that refuses it */
    json_t *refused;    /* by place, of the last refused one to have gone: {rule, serial} */
    int64_t serial;
    bool lost_track;
};

struct inquiry {
    struct socket_paths *paths;
    struct gate_question *question; /* NULL once it is answered */
    struct timer *deadline;
    size_t unanswered;
};

static void forget(struct socket_paths *paths, const char *id) {
    const json_t *socket = json_object_get(paths->connecting, id);
    if (json_at(socket, "rule"))
        json_object_set_new(paths->refused, json_text_at(socket, "place"),
                            json_pack("{sO sI}", "rule", json_at(socket, "rule"), "serial",
                                      (json_int_t)++paths->serial));
    json_object_del(paths->connecting, id);
}

static void forget_those_of(struct socket_paths *paths, const char *cdp_session) {
    const char *id;
    json_t *socket;
    void *next;
    json_object_foreach_safe (paths->connecting, next, id, socket)
        if (text_equals(json_text_at(socket, "session"), cdp_session))
            forget(paths, id);
}

static void note_created(struct socket_paths *paths, const char *id,
                         const struct cdp_message *event) {
    const struct request_rules *rules = requests_rules(paths->session->requests);
    struct error err;
    json_auto_t *text = cdp_parse(cdp_find(event->params, "url"), &err);
    struct url url = url_split(json_span(text));
    struct host host;
    int port = url_port(&url);
    if (!rules || !span_equals(url.scheme, "wss") || !host_parse(url.host, &host, &err) ||
        !request_rules_limit_websockets(rules, &host, port))
        return;
    struct request_verdict verdict =
        request_rules_judge_websocket(rules, &host, port, json_span(text));
    paths->lost_track |=
        json_object_size(paths->connecting) + json_object_size(paths->refused) >= MAX_KNOWN;
    if (!paths->lost_track)
        json_object_set_new(
            paths->connecting, id,
            json_pack("{ss ss so*}", "place", host_format(&host, port).text, "session",
                      event->session, "rule",
                      verdict.action == REQUEST_ALLOW ? NULL : json_integer(verdict.rule)));
}

void socket_paths_event(struct socket_paths *paths, const struct cdp_message *event) {
    char id[CDP_ID_SIZE];
    if (text_equals(event->method, "Runtime.executionContextsCleared"))
        forget_those_of(paths, event->session);
    else if (text_equals(event->method, "Target.detachedFromTarget") &&
             CDP_GET(event->params, "sessionId", id))
        forget_those_of(paths, id);
    else if (text_equals(event->method, "Network.webSocketCreated") &&
             CDP_GET(event->params, "requestId", id))
        note_created(paths, id, event);
    else if (text_has_word("Network.webSocketClosed Network.webSocketHandshakeResponseReceived",
                           event->method) &&
             CDP_GET(event->params, "requestId", id))
        forget(paths, id);
}

static void conclude(struct inquiry *inquiry, bool heard_all) {
    struct socket_paths *paths = inquiry->paths;
    struct gate_question *question = inquiry->question;
    if (!question)
        return;
    struct host_text place = host_format(&question->host, question->port);
    const json_t *gone = json_object_get(paths->refused, place.text);
    int64_t rule = question->note && json_int_or(gone, "serial", 0) > question->note
                       ? json_int_or(gone, "rule", -1)
                       : -1;
    bool is_expected = false;
    const char *id;
    json_t *socket;
    json_object_foreach (paths->connecting, id, socket) {
        if (!text_equals(json_text_at(socket, "place"), place.text))
            continue;
        is_expected = true;
        rule = json_int_or(socket, "rule", rule);
    }
    struct egress_verdict refusal = {
        .rule = "requests",
        .remedy = "the rules on requests need this WebSocket's path, and the browser did not tell "
                  "it in time; close any dialog, and connect again"};
    if (rule >= 0)
        egress_refuse_by_rule(&refusal, &question->host,
                              (struct request_verdict){REQUEST_BLOCK, (int)rule});
    question->note = ++paths->serial;
    inquiry->question = NULL;
    gate_answer(question,
                rule < 0 && is_expected && heard_all && !paths->lost_track ? NULL : &refusal);
}

static void inquiry_free(struct inquiry *inquiry) {
    timer_free(inquiry->deadline);
    free(inquiry);
}

static void on_deadline(void *user) {
    struct inquiry *inquiry = user;
    conclude(inquiry, false);
    if (!inquiry->unanswered)
        inquiry_free(inquiry);
}

static void on_flushed(void *user, const struct cdp_message *reply) {
    (void)reply; /* a target that has gone has no WebSockets left */
    struct inquiry *inquiry = user;
    if (--inquiry->unanswered)
        return;
    conclude(inquiry, true);
    inquiry_free(inquiry);
}

/* A renderer holds its reports back until its script ends, and sends them before any reply. */
void socket_paths_vouch(struct socket_paths *paths, struct gate_question *question) {
    struct session *session = paths->session;
    struct inquiry *inquiry = memory_new(sizeof *inquiry);
    *inquiry = (struct inquiry){paths, question, timer_new(session->loop, on_deadline, inquiry), 0};
    const char *cdp_session;
    for (size_t i = 0; (cdp_session = tabs_each_session(session->tabs, i)); i++)
        inquiry->unanswered +=
            cdp_call(session->pipe, cdp_session, "Runtime.getIsolateId", NULL, on_flushed, inquiry);
    timer_start(inquiry->deadline, inquiry->unanswered ? FLUSH_MS : 0);
}

struct socket_paths *socket_paths_new(struct session *session) {
    struct socket_paths *paths = memory_new(sizeof *paths);
    *paths = (struct socket_paths){session, json_object(), .refused = json_object()};
    return paths;
}

void socket_paths_free(struct socket_paths *paths) {
    json_decref(paths->connecting);
    json_decref(paths->refused);
    free(paths);
}
