#include "orchestrator/cli/bridge/bridge.h"

#include "base/memory.h"
#include "base/os/loop.h"
#include "base/text.h"
#include "orchestrator/cli/bridge/loopback.h"
#include "orchestrator/http/http_reply.h"

#define BROWSER_PATH "/devtools/browser/"

struct discovery {
    struct request *request;
    char *path;
    struct bytes answer;
};

static bool ask_server(void *user, struct error *err) {
    struct discovery *discovery = user;
    return client_stream(&(struct client_request){.method = discovery->request->method,
                                                  .path = discovery->path,
                                                  .sink = client_collect,
                                                  .user = &discovery->answer,
                                                  .without_key = true},
                         err);
}

/* The sockets in the answer are given the bridge's address. */
static void on_server_answer(void *user, const struct error *failure) {
    struct discovery *discovery = user;
    const struct bridge *bridge = discovery->request->owner;
    AUTO_BYTES struct bytes body = {.limit = 2 * discovery->answer.limit};
    struct error err;
    const char *rest = bytes_span(&discovery->answer).data;
    for (const char *at; (at = strstr(rest, bridge->far_base));
         rest = at + strlen(bridge->far_base))
        bytes_format(&body, &err, "%.*sws://127.0.0.1:%d", (int)(at - rest), rest, bridge->port);
    if (failure || !bytes_add(&body, span_of(rest), &err))
        http_reply_error(discovery->request, failure ? failure : &err);
    else
        http_reply(discovery->request, 200, "Content-Type: application/json\r\n",
                   bytes_span(&body));
    bytes_clear(&discovery->answer);
    free(discovery->path);
    free(discovery);
}

/* No key is ever passed on, so the bridge opens nothing that the token would not. A page that has
 * learnt the token must not get at this machine's files by it. */
static bool on_head(struct request *request, struct error *err) {
    const struct bridge *bridge = request->owner;
    const char *origin = http_header(request, "origin");
    AUTO_FREE char *own = memory_format("http://127.0.0.1:%d", bridge->port);
    if (origin && !text_equals(origin, own))
        return error_set(err, ERR_DENIED,
                         "web pages may not use the bridge; use `vitrine run --no-bridge`");
    return strstr(request->path, bridge->token) || text_equals(request->path, "/json/protocol") ||
           error_set(err, ERR_UNAUTHORIZED,
                     "this is the bridge of one session; use VITRINE_CDP_URL as it is");
}

static bool on_request(struct request *request, struct error *err) {
    struct bridge *bridge = request->owner;
    if (request->is_websocket)
        return websocket_check_request(request, err) &&
               bridge_connection_open(&bridge->remote, request, err);
    struct discovery *discovery = memory_new(sizeof *discovery);
    *discovery =
        (struct discovery){request,
                           memory_format("%s%s%s", request->path, *request->query_text ? "?" : "",
                                         request->query_text),
                           {.limit = 16 * MIB}};
    job_run(bridge->remote.loop, ask_server, on_server_answer, discovery);
    return true;
}

bool bridge_start(struct bridge *bridge, uv_loop_t *loop, const json_t *session,
                  struct error *err) {
    static const struct http_events events = {
        .on_head = on_head, .on_request = on_request, .on_refused = http_reply_error};
    const char *far = json_text_or(session, "connectUrl", ""), *path = strstr(far, BROWSER_PATH);
    if (!path)
        return error_set(err, ERR_SYSTEM, "the server gave no connect URL; check VITRINE_URL");
    *bridge = (struct bridge){.token = path + strlen(BROWSER_PATH)};
    if (!client_find_server(&bridge->server, err))
        return false;
    AUTO_FD int fd = loopback_listen(&bridge->port, err);
    if (fd < 0)
        return false;
    bridge->remote = (struct bridge_remote){
        .loop = loop, .url = bridge->server.url, .session = json_text_at(session, "id")};
    bridge->remote.websockets = websockets_new(loop, text_starts(bridge->server.url, "https"), err);
    if (!bridge->remote.websockets)
        return false;
    bridge->far_base = memory_format("%.*s", (int)(path - far), far);
    bridge->connect_url = memory_format("ws://127.0.0.1:%d%s", bridge->port, path);
    http_new(loop, take_fd(&fd), NULL, &events, bridge);
    return true;
}
