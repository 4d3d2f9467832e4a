#include "orchestrator/server/api/cdp/client_link.h"

#include "base/memory.h"
#include "base/os/channel.h"
#include "base/text.h"
#include "orchestrator/http/http_reply.h"
#include "orchestrator/wire/messages.h"

#define QUEUE_LIMIT MIB /* in each direction; past it the sender is not read */

struct link {
    struct websockets *websockets;
    struct request *request; /* until the upgrade */
    struct channel *channel;
    struct websocket *socket;
    struct session_wait *wait; /* for the session's end */
    int close_code;
    char close_reason[120];
    bool held;
};

void client_link_refuse(struct request *request, int close_code, const char *reason) {
    struct error err;
    error_set(&err, ERR_CONFLICT, "cannot join the session: %s", reason);
    if (close_code == WEBSOCKET_BUSY)
        err.kind = ERR_LIMIT;
    else if (close_code == WEBSOCKET_POLICY)
        err.kind = ERR_NOT_FOUND;
    http_reply_error(request, &err);
}

static void link_free(struct link *link) {
    active_session_cancel_wait(link->wait);
    free(link);
}

static void close_client(struct link *link) {
    if (link->socket)
        websocket_close(link->socket, link->close_code, link->close_reason);
    else
        client_link_refuse(link->request, link->close_code, link->close_reason);
    link_free(link);
}

static void on_client_data(void *user, struct span piece, bool last) {
    struct link *link = user;
    if (!link->channel)
        return;
    channel_send_data(link->channel, &piece, 1, last);
    websocket_pause(link->socket, channel_queued(link->channel) > QUEUE_LIMIT);
}

static void on_client_drain(void *user) {
    struct link *link = user;
    if (link->channel)
        channel_pause(link->channel, false);
}

static void on_client_closed(void *user, bool clean) {
    struct link *link = user;
    if (clean)
        channel_send_note(link->channel, json_pack("{ss}", "type", MESSAGE_CLOSED));
    if (link->channel)
        channel_finish(link->channel);
    link_free(link);
}

static void upgrade(struct link *link) {
    static const struct websocket_events events = {on_client_data, on_client_drain,
                                                   on_client_closed, false};
    link->socket = websocket_accept(link->websockets, link->request, &events, link);
    link->request = NULL;
    if (!link->socket)
        on_client_closed(link, false);
}

static void on_host_message(void *user, const char *type, json_t *message) {
    struct link *link = user;
    if (text_equals(type, MESSAGE_ACCEPTED) && link->request) {
        upgrade(link);
    } else if (text_equals(type, MESSAGE_HOLD) && link->socket) {
        link->held = true;
        websocket_hold(link->socket, true);
    } else if (text_equals(type, MESSAGE_CLOSE)) {
        link->close_code = (int)json_int_or(message, "code", WEBSOCKET_ERROR);
        TEXT_SET(link->close_reason, json_text_at(message, "reason"));
    }
}

static void on_host_data(void *user, struct span piece, bool last) {
    struct link *link = user;
    if (!link->socket)
        return;
    websocket_send(link->socket, piece, last);
    channel_pause(link->channel, websocket_queued(link->socket) > QUEUE_LIMIT);
}

static void on_host_drain(void *user) {
    struct link *link = user;
    if (link->socket)
        websocket_pause(link->socket, false);
}

static void on_host_gone(void *user) {
    struct link *link = user;
    link->channel = NULL;
    if (!link->held || !link->wait)
        close_client(link);
}

static void on_session_finished(void *user, struct active_session *session) {
    struct link *link = user;
    link->wait = NULL;
    if (*session->end_reason)
        TEXT_SET(link->close_reason, session->end_reason);
    if (!link->channel)
        close_client(link);
    else if (link->socket)
        websocket_hold(link->socket, false); /* the rest of what the host sent is still to come */
}

bool client_link_open(struct websockets *websockets, struct active_session *session,
                      struct request *request, const char *page, struct error *err) {
    static const struct channel_events events = {on_host_message, on_host_data, on_host_drain,
                                                 on_host_gone};
    int fd = active_session_connect(session, err);
    if (fd < 0)
        return false;
    struct link *link = memory_new(sizeof *link);
    *link = (struct link){.websockets = websockets,
                          .request = request,
                          .close_code = WEBSOCKET_ERROR,
                          .close_reason = "the session's host stopped, or this client fell behind"};
    link->channel = channel_new(request->loop, fd, &events, link);
    link->wait = active_session_await_finish(session, on_session_finished, link);
    channel_send_note(link->channel, json_pack("{ss ss ss*}", "type", MESSAGE_CLIENT, "key",
                                               session->key, "page", page));
    return true;
}
