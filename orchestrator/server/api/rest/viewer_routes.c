#include "orchestrator/server/api/rest/viewer_routes.h"

#include "base/memory.h"
#include "base/os/channel.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "base/text.h"
#include "orchestrator/http/tunnel.h"
#include "orchestrator/wire/messages.h"
#include "recorder/live/live.h"

/* The viewer's process can notice a host's death before the server does, so the server waits this
 * long for the cause before it closes the socket. */
#define CAUSE_MS 200

struct viewer_routes {
    struct session_lookup lookup;
    struct websockets *websockets;
    struct audit_log *audit;
    uid_t sandbox_uid;
};

struct viewer {
    struct tunnel tunnel;           /* first, so that it leads to the viewer */
    struct active_session *session; /* NULL once the viewer is closed */
    struct session_wait *wait;
    struct timer *cause;
    struct process *process; /* NULL once it has exited */
};

static void free_if_done(struct viewer *viewer) {
    if (!viewer->session && !viewer->process)
        free(viewer);
}

static void close_viewer(struct viewer *viewer, int code, const char *reason) {
    tunnel_close(&viewer->tunnel, code, reason);
    process_kill(viewer->process);
    active_session_cancel_wait(viewer->wait);
    timer_free(viewer->cause);
    viewer->session->viewers--;
    viewer->session = NULL;
    free_if_done(viewer);
}

static void on_process_exit(void *user, int status) {
    (void)status;
    struct viewer *viewer = user;
    viewer->process = NULL;
    free_if_done(viewer);
}

static void on_session_finished(void *user, struct active_session *session) {
    struct viewer *viewer = user;
    viewer->wait = NULL;
    close_viewer(viewer, session->has_failed ? WEBSOCKET_ERROR : WEBSOCKET_NORMAL,
                 session->end_reason);
}

static void close_unless_ending(void *user) {
    struct viewer *viewer = user;
    if (viewer->session->state == SESSION_RUNNING)
        close_viewer(viewer, WEBSOCKET_POLICY,
                     "the viewer stalled or broke the protocol, or its key was revoked");
}

static void on_tunnel_end(struct tunnel *tunnel, const char *why) {
    (void)why;
    struct viewer *viewer = (struct viewer *)tunnel;
    if (tunnel->socket)
        timer_start(viewer->cause, CAUSE_MS);
    else
        close_viewer(viewer, WEBSOCKET_NORMAL, "");
}

static bool start_viewer(const struct viewer_routes *self, struct request *request,
                         struct active_session *session, struct error *err) {
    AUTO_FD int ours = -1, theirs = -1, host = active_session_connect(session, err);
    if (host < 0 || !process_socket_pair(&ours, &theirs, err))
        return false;
    if (!file_write_all(ours, SPAN(LIVE_PRIMER), err))
        return false;
    AUTO_FREE char *uid = memory_format("%u", self->sandbox_uid);
    const char *argv[] = {"vitrine-live", uid, request->principal->name, NULL};
    int fds[] = {-1, -1, STDERR_FILENO, [LIVE_VIEWER_FD] = theirs, [LIVE_HOST_FD] = host};
    struct viewer *viewer = memory_new(sizeof *viewer);
    viewer->process = process_start(
        request->loop, &(struct process_spec){argv, fds, COUNT(fds), true, on_process_exit, viewer},
        err);
    if (!viewer->process) {
        free(viewer);
        return false;
    }

    viewer->tunnel = (struct tunnel){.skip = strlen(LIVE_PRIMER), .on_end = on_tunnel_end};
    viewer->session = session;
    session->viewers++;
    viewer->wait = active_session_await_finish(session, on_session_finished, viewer);
    viewer->cause = timer_new(request->loop, close_unless_ending, viewer);
    tunnel_start(&viewer->tunnel, request->loop, take_fd(&ours));
    viewer->tunnel.socket =
        websocket_accept(self->websockets, request, tunnel_socket_events(), &viewer->tunnel);
    if (!viewer->tunnel.socket)
        close_viewer(viewer, WEBSOCKET_NORMAL, "");
    return true;
}

static bool open_view(void *user, struct request *request, struct error *err) {
    const struct viewer_routes *self = user;
    if (!websocket_check_request(request, err))
        return false;
    struct active_session *session = session_lookup_running(&self->lookup, request);
    if (!session)
        return true;
    if (session->viewers >= LIVE_MAX_VIEWERS)
        return error_set(err, ERR_LIMIT, "the session has %d viewers already; close one",
                         LIVE_MAX_VIEWERS);
    if (!audit_viewing(self->audit, request->principal->name, session->id, "live view", err))
        return false;
    return start_viewer(self, request, session, err);
}

static void on_screen(void *request, json_t *answer, const struct error *failure) {
    AUTO_BYTES struct bytes jpeg = {.limit = CHANNEL_NOTE_LIMIT};
    struct span encoded = json_span(json_at(answer, "jpeg"));
    struct error err;
    if (failure || (encoded.data && !crypto_unbase64(encoded, &jpeg, &err))) {
        http_reply_error(request, failure ?: &err);
        return;
    }
    AUTO_FREE char *headers = memory_format("Content-Type: image/jpeg\r\nETag: \"%lld\"\r\n",
                                            (long long)json_int_or(answer, "number", 0));
    http_reply(request, encoded.data ? 200 : 304, headers, bytes_span(&jpeg));
}

static bool show_screen(void *user, struct request *request, struct error *err) {
    const struct viewer_routes *self = user;
    struct active_session *session = session_lookup_running(&self->lookup, request);
    if (!session)
        return true;
    if (!audit_viewing(self->audit, request->principal->name, session->id, "screen", err))
        return false;
    struct span tag = span_of(http_header(request, "if-none-match"));
    int64_t known = 0;
    span_cut(&tag, '"');
    text_to_number(span_cut(&tag, '"'), 0, INT64_MAX, &known);
    active_session_ask(session,
                       json_pack("{ss sI}", "type", MESSAGE_SCREEN, "known", (json_int_t)known),
                       on_screen, request);
    return true;
}

static const struct route routes[] = {
    {"GET", "/v1/sessions/*/screen", EVERYONE, show_screen, .flags = ROUTE_SESSION},
    {"WS", "/v1/sessions/*/vnc", EVERYONE | LINKS, open_view,
     .flags = ROUTE_SESSION | ROUTE_CONSOLE_LINK},
    {0},
};

void viewer_routes_add(struct router *router, struct session_lookup lookup,
                       struct websockets *websockets, struct audit_log *audit, uid_t sandbox_uid) {
    struct viewer_routes *self = memory_new(sizeof *self);
    *self = (struct viewer_routes){lookup, websockets, audit, sandbox_uid};
    router_add(router, routes, self);
}
