#include "orchestrator/session/network/websocket_paths.h"

#include "base/memory.h"
#include "base/text.h"

#define MAX_KNOWN 5000 /* past it, every further WebSocket that needs its path is refused */

struct websocket_paths {
    const struct request_policy *policy;
    json_t *connecting; /* by Network's id: {place, session}, and `rule` if that refuses it */
    json_t *refused;    /* by place, of the last refused one to have gone: {rule, serial} */
    int64_t serial;     /* orders those refusals and the gate's questions */
    bool has_lost_track;
};

static void forget(struct websocket_paths *paths, const char *id) {
    const json_t *socket = json_object_get(paths->connecting, id);
    if (json_at(socket, "rule"))
        json_object_set_new(paths->refused, json_text_at(socket, "place"),
                            json_pack("{sO sI}", "rule", json_at(socket, "rule"), "serial",
                                      (json_int_t)++paths->serial));
    json_object_del(paths->connecting, id);
}

static void forget_those_of(struct websocket_paths *paths, const char *cdp_session) {
    const char *id;
    json_t *socket;
    void *next;
    json_object_foreach_safe (paths->connecting, next, id, socket)
        if (text_equals(json_text_at(socket, "session"), cdp_session))
            forget(paths, id);
}

static void note_created(struct websocket_paths *paths, const char *id,
                         const struct cdp_message *event) {
    const struct request_rules *rules = request_policy_rules(paths->policy);
    struct error err;
    json_auto_t *text = cdp_parse(cdp_find(event->params, "url"), &err);
    struct host host;
    int port = host_parse_url(json_span(text), &host);
    if (!rules || !span_starts(json_span(text), "wss:") || !port ||
        !request_rules_limit_websockets(rules, &host, port))
        return;
    struct request_verdict verdict =
        request_rules_judge_websocket(rules, &host, port, json_span(text));
    paths->has_lost_track |=
        json_object_size(paths->connecting) + json_object_size(paths->refused) >= MAX_KNOWN;
    if (!paths->has_lost_track)
        json_object_set_new(
            paths->connecting, id,
            json_pack("{ss ss so*}", "place", host_format(&host, port).text, "session",
                      event->session, "rule",
                      request_action_permits(verdict.action) ? NULL : json_integer(verdict.rule)));
}

static bool on_cdp_event(void *user, const struct cdp_message *event) {
    struct websocket_paths *paths = user;
    char id[CDP_ID_SIZE];
    if (text_equals(event->method, "Runtime.executionContextsCleared")) {
        forget_those_of(paths, event->session);
    } else if (text_equals(event->method, "Target.detachedFromTarget")) {
        if (CDP_GET(event->params, "sessionId", id))
            forget_those_of(paths, id);
    } else if (text_equals(event->method, "Network.webSocketCreated")) {
        if (CDP_GET(event->params, "requestId", id))
            note_created(paths, id, event);
    } else if (text_equals(event->method, "Network.webSocketClosed") ||
               text_equals(event->method, "Network.webSocketHandshakeResponseReceived")) {
        if (CDP_GET(event->params, "requestId", id))
            forget(paths, id);
    }
    return false;
}

/* The rule that refuses a WebSocket to this place, or -1. One that has gone counts too, if it went
 * after the connection's first question, which had the serial number `since`. */
static int64_t refusing_rule(const struct websocket_paths *paths, const char *place, int64_t since,
                             bool *is_expected) {
    const json_t *gone = json_object_get(paths->refused, place);
    int64_t rule = -1;
    if (since && json_int_or(gone, "serial", 0) > since)
        rule = json_int_or(gone, "rule", -1);
    const char *id;
    json_t *socket;
    json_object_foreach (paths->connecting, id, socket) {
        if (!text_equals(json_text_at(socket, "place"), place))
            continue;
        *is_expected = true;
        rule = json_int_or(socket, "rule", rule);
    }
    return rule;
}

void websocket_paths_judge(struct websocket_paths *paths, struct gate_question *question,
                           bool has_heard_all, struct egress_verdict *verdict) {
    bool is_expected = false;
    int64_t rule = refusing_rule(paths, host_format(&question->host, question->port).text,
                                 question->note, &is_expected);
    question->note = ++paths->serial;
    if (rule >= 0)
        egress_refuse_by_rule(verdict, &question->host,
                              (struct request_verdict){REQUEST_BLOCK, (int)rule});
    else if (!is_expected || !has_heard_all || paths->has_lost_track)
        *verdict = (struct egress_verdict){
            .rule = "requests",
            .remedy = "the rules on requests need this WebSocket's path, and the browser did not "
                      "tell it in time; close any dialog, and connect again"};
}

struct websocket_paths *websocket_paths_new(const struct request_policy *policy) {
    struct websocket_paths *paths = memory_new(sizeof *paths);
    *paths =
        (struct websocket_paths){policy, .connecting = json_object(), .refused = json_object()};
    return paths;
}

static void destroy(void *user) {
    struct websocket_paths *paths = user;
    json_decref(paths->connecting);
    json_decref(paths->refused);
    free(paths);
}

const struct part websocket_paths_part = {.on_cdp_event = on_cdp_event, .free = destroy};
