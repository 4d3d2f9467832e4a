/* vitrine view and vitrine approval: stepping in without the console. */
#include "base/memory.h"
#include "base/os/loop.h"
#include "base/text.h"
#include "orchestrator/cli/bridge/loopback.h"
#include "orchestrator/cli/client.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/cli/output.h"
#include "orchestrator/http/tunnel.h"
#include "recorder/log/narrate.h"

#define CHECK_MS 1000

struct view {
    uv_loop_t *loop;
    const char *id;
    struct client_server server;
    struct websockets *websockets;
    struct timer *check;
    json_t *ended; /* the session, once it has */
};

static void on_viewer_end(struct tunnel *tunnel, const char *why) {
    if (*why)
        output_line(stderr, "vitrine view: a viewer was closed: %s", narrate_ending(why));
    tunnel_close(tunnel, WEBSOCKET_NORMAL, "");
    free(tunnel);
}

static void on_viewer_accept(void *user, int fd) {
    struct view *view = user;
    AUTO_FREE char *path = client_path("/v1/sessions/%s/vnc", view->id);
    AUTO_FREE char *url = memory_format("%s%s", view->server.url, path);
    struct error err = {ERR_DENIED, "it is not of this user"};
    struct tunnel *tunnel = memory_new(sizeof *tunnel);
    tunnel->on_end = on_viewer_end;
    if (loopback_peer_is_us(fd, true)) /* the port has no password */
        tunnel->socket = websocket_dial(view->websockets, url, view->server.authorization,
                                        tunnel_socket_events(), tunnel, &err);
    tunnel_start(tunnel, view->loop, fd);
    if (!tunnel->socket)
        on_viewer_end(tunnel, err.message);
}

/* A server that does not answer may be restarting, and its sessions go on. */
static void check_session(void *user) {
    struct view *view = user;
    struct error err;
    json_auto_t *session = client_call("GET", NULL, &err, "/v1/sessions/%s", view->id);
    if (json_text_at(session, "endReason") || (!session && err.kind != ERR_UNAVAILABLE)) {
        view->ended = session ? json_incref(session)
                              : json_pack("{so}", "endReason", json_clean(err.message));
        uv_stop(view->loop);
    }
    timer_start(view->check, CHECK_MS);
}

static void on_signal(uv_signal_t *handle, int number) {
    (void)number;
    uv_stop(handle->loop);
}

/* With no `action`, it only looks. */
static bool control(const char *id, const char *action, struct error *err) {
    json_auto_t *body = json_pack("{ss}", "action", action);
    json_auto_t *state =
        client_call(action ? "POST" : "GET", body, err, "/v1/sessions/%s/control", id);
    return state != NULL;
}

static bool view_session(struct invocation *call, struct error *err) {
    /* Static, since handles that point into them are left for the exit to end. */
    static struct view view;
    static uv_signal_t signals[2];
    json_auto_t *chosen = json_object();
    bool takes = flag_is_set(call, "control");
    if (!flag_put_number(call, "port", chosen, "port", err))
        return false;
    if (json_int_or(chosen, "port", 0) > UINT16_MAX)
        return error_set(err, ERR_INVALID, "--port takes a number up to 65535") ||
               command_misused(call);
    int port = (int)json_int_or(chosen, "port", 0);
    view = (struct view){.loop = uv_default_loop(), .id = call->args[0]};
    if (!client_find_server(&view.server, err))
        return false;
    AUTO_FD int fd = loopback_listen(&port, err);
    if (fd < 0)
        return false;
    view.websockets = websockets_new(view.loop, true, err);
    if (!view.websockets || !control(view.id, takes ? "take" : NULL, err))
        return false;
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT(signals); i++) {
        uv_signal_init(view.loop, &signals[i]);
        uv_signal_start(&signals[i], on_signal, i ? SIGTERM : SIGINT);
    }
    listener_new(view.loop, take_fd(&fd), on_viewer_accept, &view);
    view.check = timer_new(view.loop, check_session, &view);
    timer_start(view.check, CHECK_MS);
    json_auto_t *address =
        json_pack("{ss si sb}", "host", "127.0.0.1", "port", port, "control", takes);
    if (!output_json(call, address))
        printf("VNC on 127.0.0.1:%d, as in: vncviewer 127.0.0.1::%d\n%s\n", port, port,
               takes ? "You have control; Ctrl+C hands it back."
                     : "View only; --control takes over. Ctrl+C stops.");
    fflush(stdout);
    uv_run(view.loop, UV_RUN_DEFAULT);
    if (view.ended)
        output_line(stderr, "The session ended: %s",
                    narrate_ending(json_text_at(view.ended, "endReason")));
    return view.ended || !takes || control(view.id, "release", err);
}

static bool list_approvals(struct invocation *call, struct error *err) {
    static const struct column columns[] = {
        {"ID", "id"},           {"IDENTITY", "identity"},  {"METHOD", "method"}, {"URL", "url"},
        {"UNTIL", "expiresAt"}, {"WHOLE", "bodyComplete"}, {"BODY", "body"},     {0}};
    json_t *approvals = client_call("GET", NULL, err, "/v1/approvals");
    return output_rows(call, approvals, columns, "No request waits for approval.");
}

static bool decide(struct invocation *call, const char *decision, struct error *err) {
    json_auto_t *body = json_pack("{ss so*}", "decision", decision, "reason",
                                  json_clean(flag_text(call, "reason")));
    json_auto_t *answer = client_call("POST", body, err, "/v1/approvals/%s", call->args[0]);
    return answer != NULL;
}

static bool approve(struct invocation *call, struct error *err) {
    return decide(call, "approve", err);
}

static bool deny(struct invocation *call, struct error *err) {
    return decide(call, "deny", err);
}

static const struct flag view_flags[] = {
    {"port", "N", .help = "listen there, not on a free port"},
    {"control", .help = "take control, and hand it back on leaving"},
    FLAG_JSON,
    {0},
};
static const struct flag decision_flags[] = {
    {"reason", "TEXT", .help = "goes into the log, and to the agent with a denial"}, {0}};

const struct command operator_commands[] = {
    {"view", "ID", "Show a running session to a VNC viewer, on a loopback port", 1, 1, view_flags,
     view_session, false},
    {"approval list", "", "List the requests that wait for a person", 0, 0, json_flags,
     list_approvals, false},
    {"approval approve", "ID", "Let a waiting request go", 1, 1, decision_flags, approve, false},
    {"approval deny", "ID", "Refuse a waiting request", 1, 1, decision_flags, deny, false},
    {0},
};
