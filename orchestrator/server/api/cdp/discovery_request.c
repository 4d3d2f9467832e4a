#include "orchestrator/server/api/cdp/discovery_request.h"

#include "base/memory.h"
#include "base/os/channel.h"
#include "base/os/loop.h"
#include "base/text.h"
#include "orchestrator/http/http_reply.h"
#include "orchestrator/server/api/cdp/client_link.h"
#include "orchestrator/wire/messages.h"

/* A client may close its half of the connection and still wait for the answer. */
#define GRACE_MS 250

struct discovery_request {
    struct timer *grace;
    struct request *request;
    struct channel *channel;
    char session[SESSION_ID_SIZE];
    json_t *params;
    void (*reply)(const struct discovery_result *done);
};

static void finish(struct discovery_request *self) {
    channel_close(self->channel);
    timer_free(self->grace);
    json_decref(self->params);
    free(self);
}

static void on_host_message(void *user, const char *type, json_t *message) {
    struct discovery_request *self = user;
    if (text_equals(type, MESSAGE_CLOSE)) {
        client_link_refuse(self->request, (int)json_int_or(message, "code", 0),
                           json_text_or(message, "reason", ""));
    } else if (!text_equals(type, MESSAGE_ANSWER)) {
        return;
    } else if (json_at(message, "message")) {
        struct error err;
        int64_t kind = json_int_or(message, "kind", 0);
        error_set(&err, kind > 0 && kind < ERR_SYSTEM ? (enum error_kind)kind : ERR_SYSTEM, "%s",
                  json_text_or(message, "message", ""));
        http_reply_error(self->request, &err);
    } else {
        self->reply(&(struct discovery_result){self->request, self->session, self->params,
                                               json_at(message, "result")});
    }
    finish(self);
}

/* The command waits while a person has control, and must not run later for a client that has left.
 * Closing the channel withdraws it. */
static void give_up(void *user) {
    struct discovery_request *self = user;
    client_link_refuse(self->request, WEBSOCKET_ERROR, "the session's host stopped");
    finish(self);
}

static void on_abandoned(void *user) {
    timer_start(((struct discovery_request *)user)->grace, GRACE_MS);
}

static void on_host_gone(void *user) {
    ((struct discovery_request *)user)->channel = NULL;
    give_up(user);
}

bool discovery_request_run(struct active_session *session, struct request *request,
                           const char *method, json_t *params,
                           void (*reply)(const struct discovery_result *done), struct error *err) {
    static const struct channel_events events = {on_host_message, NULL, NULL, on_host_gone};
    int fd = active_session_connect(session, err);
    if (fd < 0) {
        json_decref(params);
        return false;
    }
    struct discovery_request *self = memory_new(sizeof *self);
    *self = (struct discovery_request){.request = request, .params = params, .reply = reply};
    TEXT_SET(self->session, session->id);
    self->channel = channel_new(request->loop, fd, &events, self);
    self->grace = timer_new(request->loop, give_up, self);
    request->on_abandoned = on_abandoned;
    request->abandoned_user = self;
    if (http_is_gone(request))
        on_abandoned(self);
    channel_send_note(self->channel,
                      json_pack("{ss ss s{ss sO*}}", "type", MESSAGE_CLIENT, "key", session->key,
                                "errand", "method", method, "params", params));
    return true;
}
