#include "orchestrator/server/api/cdp/connect.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/fleet/nodes/forwarding.h"
#include "orchestrator/http/websocket.h"
#include "orchestrator/server/api/address.h"
#include "orchestrator/server/api/cdp/connect_options.h"
#include "orchestrator/server/sessions/starting.h"

#define QUEUE_LIMIT MIB /* in each direction; past it the sender is not read */
#define MAC_BYTES 20

struct link {
    struct server *server;
    struct request *request; /* until the upgrade */
    struct channel *channel;
    struct websocket *socket;
    struct waiter *waiter; /* for the session's end */
    int close_code;
    char close_reason[120];
    bool held;
};

char *connect_token(const struct server *server, const char *id) {
    unsigned char mac[MAC_BYTES];
    char hex[2 * MAC_BYTES + 1];
    crypto_generichash(mac, sizeof mac, (const unsigned char *)id, strlen(id),
                       server->data.token_key, sizeof server->data.token_key);
    return memory_format("%s-%s", id, sodium_bin2hex(hex, sizeof hex, mac, sizeof mac));
}

json_t *connect_url(const struct request *request, const char *id) {
    AUTO_FREE char *base = address_base(request);
    AUTO_FREE char *token = connect_token(request->owner, id);
    return json_sprintf("ws%s/devtools/browser/%s", base + strlen("http"), token);
}

json_t *connect_page_url(const struct request *request, const char *id, const char *target_id) {
    json_auto_t *browser = connect_url(request, id);
    return text_is_name(target_id)
               ? json_sprintf("%s/devtools/page/%s", json_string_value(browser), target_id)
               : NULL;
}

json_t *connect_devtools_url(const json_t *page_url) {
    const char *url = json_string_value(page_url), *rest = url ? strstr(url, "://") : NULL;
    return rest ? json_sprintf("devtools://devtools/bundled/inspector.html?%.*s=%s",
                               (int)(rest - url), url, rest + strlen("://"))
                : NULL;
}

void connect_reply_refusal(struct request *request, int close_code, const char *reason) {
    struct error err;
    error_set(&err,
              close_code == WEBSOCKET_BUSY     ? ERR_LIMIT
              : close_code == WEBSOCKET_POLICY ? ERR_NOT_FOUND
                                               : ERR_CONFLICT,
              "cannot join the session: %s", reason);
    http_reply_error(request, &err);
}

static void link_free(struct link *link) {
    live_cancel_wait(link->waiter);
    free(link);
}

static void close_client(struct link *link) {
    if (link->socket)
        websocket_close(link->socket, link->close_code, link->close_reason);
    else
        connect_reply_refusal(link->request, link->close_code, link->close_reason);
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
        channel_send_note(link->channel, json_pack("{ss}", "type", "closed"));
    if (link->channel)
        channel_finish(link->channel);
    link_free(link);
}

static void upgrade(struct link *link) {
    static const struct websocket_events events = {on_client_data, on_client_drain,
                                                   on_client_closed, false};
    link->socket = websocket_accept(link->server->websockets, link->request, &events, link);
    link->request = NULL;
    if (!link->socket)
        on_client_closed(link, false);
}

static void on_host_note(void *user, const char *type, json_t *note) {
    struct link *link = user;
    if (text_equals(type, "accepted") && link->request) {
        upgrade(link);
    } else if (text_equals(type, "hold") && link->socket) {
        link->held = true;
        websocket_hold(link->socket, true);
    } else if (text_equals(type, "close")) {
        link->close_code = (int)json_int_or(note, "code", WEBSOCKET_ERROR);
        TEXT_SET(link->close_reason, json_text_at(note, "reason"));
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
    if (!link->held || !link->waiter)
        close_client(link);
}

static void on_session_finished(void *user, struct live *live) {
    struct link *link = user;
    link->waiter = NULL;
    TEXT_SET(link->close_reason, json_text_or(live->record, "endReason", link->close_reason));
    if (!link->channel)
        close_client(link);
    else if (link->socket)
        websocket_hold(link->socket, false); /* the rest of what the host sent is still to come */
}

static bool join(struct live *live, struct request *request, const char *page, struct error *err) {
    static const struct channel_events events = {on_host_note, on_host_data, on_host_drain,
                                                 on_host_gone};
    struct server *server = request->owner;
    int fd = hosts_dial(server, live->host->id, err);
    if (fd < 0)
        return false;
    struct link *link = memory_new(sizeof *link);
    *link = (struct link){.server = server,
                          .request = request,
                          .close_code = WEBSOCKET_ERROR,
                          .close_reason = "the session's host stopped, or this client fell behind"};
    link->channel = channel_new(server->loop, fd, &events, link);
    link->waiter = live_wait(live, LIVE_FINISHED, on_session_finished, link);
    channel_send_note(link->channel, json_pack("{ss sO ss*}", "type", "client", "key",
                                               json_at(live->record, "key"), "page", page));
    return true;
}

static bool join_browser(struct live *live, struct request *request, struct error *err) {
    return join(live, request, NULL, err);
}

static bool read_token(const struct server *server, const char *token, char id[SESSION_ID_SIZE]) {
    const char *dash = strrchr(token, '-');
    span_copy((struct span){token, dash ? (size_t)(dash - token) : 0}, id, SESSION_ID_SIZE);
    AUTO_FREE char *expected = connect_token(server, id);
    return crypto_text_equals(expected, token);
}

bool connect_is_token(const struct server *server, const char *token) {
    char id[SESSION_ID_SIZE];
    return read_token(server, token, id);
}

struct live *connect_find_session(const struct server *server, const char *token,
                                  struct error *err) {
    char id[SESSION_ID_SIZE];
    if (!read_token(server, token, id)) {
        error_set(err, ERR_UNAUTHORIZED,
                  "this is not a connect URL of this server; use a session's connectUrl");
        return NULL;
    }
    struct live *live = sessions_find(server->sessions, id);
    if (live && live_is_running(live))
        return live;
    if (forwarding_check_ours(server->fleet, id, err))
        error_set(err, ERR_NOT_FOUND, "the session %s has ended; create a new one", id);
    return NULL;
}

bool connect_to_session(struct server *server, struct request *request, struct error *err) {
    struct live *live = connect_find_session(server, request->params[0], err);
    return live && websocket_check_request(request, err) && join_browser(live, request, err);
}

bool connect_to_page(struct server *server, struct request *request, struct error *err) {
    struct live *live = connect_find_session(server, request->params[0], err);
    if (live && !text_is_name(request->params[1]))
        return error_set(err, ERR_NOT_FOUND, "this is no page's id; /json/list has them");
    return live && websocket_check_request(request, err) &&
           join(live, request, request->params[1], err);
}

bool connect_to_new_session(struct server *server, struct request *request, struct error *err) {
    (void)server;
    json_auto_t *options =
        websocket_check_request(request, err) ? connect_options(request->query, err) : NULL;
    if (options)
        starting_begin(request, options, ADMIT_AGENT, join_browser);
    return options != NULL;
}

bool connect_refuse_playwright(struct server *server, struct request *request, struct error *err) {
    (void)server;
    (void)request;
    return error_set(
        err, ERR_INVALID,
        "Vitrine speaks CDP, and not Playwright's own protocol; leave out /playwright, "
        "and call chromium.connectOverCDP in place of connect");
}
