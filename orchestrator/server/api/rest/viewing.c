#include "orchestrator/server/api/rest/viewing.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/loop.h"
#include "base/os/process.h"
#include "base/text.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/http/tunnel.h"
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/api/rest/api_sessions.h"
#include "orchestrator/server/sessions/sessions.h"
#include "recorder/live/live.h"

/* The viewer's process can notice a host's death before the server does. */
#define CAUSE_MS 200

struct viewer {
    struct tunnel tunnel; /* first, so that it leads to the viewer */
    struct live *live;    /* NULL once the viewer is closed */
    struct waiter *waiter;
    struct timer *cause;
    struct process *process; /* NULL once it has exited */
};

static void free_if_done(struct viewer *viewer) {
    if (!viewer->live && !viewer->process)
        free(viewer);
}

static void close_viewer(struct viewer *viewer, int code, const char *reason) {
    tunnel_close(&viewer->tunnel, code, reason);
    process_kill(viewer->process);
    live_cancel_wait(viewer->waiter);
    timer_free(viewer->cause);
    viewer->live->viewers--;
    viewer->live = NULL;
    free_if_done(viewer);
}

static void on_process_exit(void *user, int status) {
    (void)status;
    struct viewer *viewer = user;
    viewer->process = NULL;
    free_if_done(viewer);
}

static void on_session_finished(void *user, struct live *live) {
    struct viewer *viewer = user;
    bool failed = text_equals(json_text_at(live->record, "status"), "ERROR");
    viewer->waiter = NULL;
    close_viewer(viewer, failed ? WEBSOCKET_ERROR : WEBSOCKET_NORMAL,
                 json_text_or(live->record, "endReason", ""));
}

static void close_unless_ending(void *user) {
    struct viewer *viewer = user;
    if (!viewer->live->closing)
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

static bool start_viewer(struct server *server, struct request *request, struct live *live,
                         struct error *err) {
    struct path program;
    AUTO_FD int ours = -1, theirs = -1, host = hosts_dial(server, live->host->id, err);
    if (host < 0 || !process_find_helper("vitrine-live", &program, err) ||
        !process_socket_pair(&ours, &theirs, err) || !file_write_all(ours, SPAN(LIVE_PRIMER), err))
        return false;
    AUTO_FREE char *uid =
        memory_format("%lld", (long long)json_int_or(server->settings, "sandboxUid", 0));
    const char *argv[] = {program.text, uid, key_name(request->key), NULL};
    int fds[] = {-1, -1, STDERR_FILENO, [LIVE_VIEWER_FD] = theirs, [LIVE_HOST_FD] = host};
    struct viewer *viewer = memory_new(sizeof *viewer);
    viewer->process = process_start(
        server->loop, &(struct process_spec){argv, fds, COUNT(fds), true, on_process_exit, viewer},
        err);
    if (!viewer->process) {
        free(viewer);
        return false;
    }
    viewer->tunnel = (struct tunnel){.skip = strlen(LIVE_PRIMER), .on_end = on_tunnel_end};
    viewer->live = live;
    live->viewers++;
    viewer->waiter = live_wait(live, LIVE_FINISHED, on_session_finished, viewer);
    viewer->cause = timer_new(server->loop, close_unless_ending, viewer);
    tunnel_start(&viewer->tunnel, server->loop, take_fd(&ours));
    viewer->tunnel.socket =
        websocket_accept(server->websockets, request, tunnel_socket_events(), &viewer->tunnel);
    if (!viewer->tunnel.socket)
        close_viewer(viewer, WEBSOCKET_NORMAL, "");
    return true;
}

bool api_vnc(struct server *server, struct request *request, struct error *err) {
    if (!websocket_check_request(request, err))
        return false;
    struct live *live = api_running_session(request);
    if (live && live->viewers >= LIVE_MAX_VIEWERS)
        return error_set(err, ERR_LIMIT, "the session has %d viewers already; close one",
                         LIVE_MAX_VIEWERS);
    return !live ||
           (audit_viewing(request, "live view", err) && start_viewer(server, request, live, err));
}

static void screen_shown(void *user, struct live *live) {
    struct request *request = user;
    AUTO_BYTES struct bytes jpeg = {.limit = CHANNEL_NOTE_LIMIT};
    struct span encoded = json_span(json_at(live->answer, "jpeg"));
    struct error err;
    if (!live_check_answer(live, &err) ||
        (encoded.data && !crypto_unbase64(encoded, &jpeg, &err))) {
        http_reply_error(request, &err);
        return;
    }
    AUTO_FREE char *headers = memory_format("Content-Type: image/jpeg\r\nETag: \"%lld\"\r\n",
                                            (long long)json_int_or(live->answer, "number", 0));
    http_reply(request, encoded.data ? 200 : 304, headers, bytes_span(&jpeg));
}

bool api_screen(struct server *server, struct request *request, struct error *err) {
    (void)server;
    struct live *live = api_running_session(request);
    struct span tag = span_of(http_header(request, "if-none-match"));
    int64_t known = 0;
    if (!live)
        return true;
    if (!audit_viewing(request, "screen", err))
        return false;
    span_cut(&tag, '"');
    text_to_number(span_cut(&tag, '"'), 0, INT64_MAX, &known);
    live_ask(live, json_pack("{ss sI}", "type", "screen", "known", (json_int_t)known), screen_shown,
             request);
    return true;
}
