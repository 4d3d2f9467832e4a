/* vitrine-live UID KEY_NAME: serves one VNC viewer with one session's frames; see live.h.
 *
 * libvncserver blocks on a slow viewer, so each viewer has a process to itself, which asks the host
 * for one frame at a time. Whether its input counts is for the host to say. */
#include "base/clock.h"
#include "base/crypto.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/channel.h"
#include "base/os/confine.h"
#include "base/os/loop.h"
#include "base/os/process.h"
#include "base/text.h"
#include "recorder/live/live.h"
#include "recorder/live/remote_input.h"
#include "recorder/live/screen.h"
#include "recorder/video/video.h"

#include <rfb/rfb.h>
#include <rfb/rfbregion.h>

#define FIRST_FRAME_MS 2000 /* then the viewer gets a blank picture */
#define LONGEST_SIDE 4096

struct view {
    uv_poll_t poll;
    struct channel *host;
    struct timer *first_frame;
    struct bytes frame;
    struct screen screen;
    struct remote_input input;
    double page_width;
    bool owes_next, failed;
    rfbScreenInfoPtr server;
    rfbClientPtr viewer;
    rfbCursorPtr arrow;
    rfbProtocolExtension text_messages;
};

static struct view *view_of(rfbClientPtr viewer) {
    return viewer->screen->screenData;
}

static void send_input(void *user, const char *method, json_t *params) {
    channel_send_note(((struct view *)user)->host,
                      json_pack("{ss ss so}", "type", "input", "method", method, "params", params));
}

static void on_pointer(int mask, int x, int y, rfbClientPtr viewer) {
    struct view *view = view_of(viewer);
    struct screen_area frame = view->screen.frame;
    double scale = view->page_width / (frame.right - frame.left);
    remote_input_pointer(&view->input, mask, (x - frame.left) * scale, (y - frame.top) * scale,
                         clock_steady_ms());
}

static void on_key(rfbBool down, rfbKeySym keysym, rfbClientPtr viewer) {
    remote_input_key(&view_of(viewer)->input, down, keysym);
}

static void on_latin1_clipboard(char *text, int len, rfbClientPtr viewer) {
    remote_input_clipboard(&view_of(viewer)->input, (struct span){text, (size_t)len}, false);
}

static void on_utf8_clipboard(char *text, int len, rfbClientPtr viewer) {
    remote_input_clipboard(&view_of(viewer)->input, (struct span){text, (size_t)len}, true);
}

/* On FALSE the library drops the viewer. */
static rfbBool on_other_message(rfbClientPtr viewer, void *data, const rfbClientToServerMsg *head) {
    (void)data;
    uint32_t len = 0;
    char padding[3];
    if (head->type != LIVE_TEXT_MESSAGE || rfbReadExact(viewer, padding, sizeof padding) <= 0)
        return FALSE;
    if (rfbReadExact(viewer, (char *)&len, sizeof len) <= 0 || ntohl(len) > LIVE_TEXT_LIMIT)
        return FALSE;
    len = ntohl(len);
    AUTO_FREE char *text = memory_new(len + 1);
    if (rfbReadExact(viewer, text, (int)len) <= 0)
        return FALSE;
    remote_input_text(&view_of(viewer)->input, (struct span){text, len});
    return TRUE;
}

/* The cursor is no part of the page, so only a viewer that draws it itself gets one. */
static rfbCursorPtr cursor_for(rfbClientPtr viewer) {
    return viewer->enableCursorShapeUpdates ? view_of(viewer)->arrow : NULL;
}

static rfbCursorPtr make_arrow(void) {
    enum { WIDTH = 12, HEIGHT = 18 };
    char shape[WIDTH * HEIGHT + 1] = "";
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            shape[y * WIDTH + x] = x > 0 && x <= y && x + 2 * y < 32 ? 'x' : ' ';
    rfbCursorPtr arrow = rfbMakeXCursor(WIDTH, HEIGHT, shape, NULL);
    arrow->xhot = arrow->yhot = 1;
    arrow->foreRed = arrow->foreGreen = arrow->foreBlue = 0;
    arrow->backRed = arrow->backGreen = arrow->backBlue = UINT16_MAX;
    return arrow;
}

static void stop(void *user) {
    (void)user;
    uv_stop(uv_default_loop());
}

/* The next frame is asked for once the viewer has this one, so an idle viewer costs nothing. */
static void update(struct view *view) {
    if (view->viewer->sock >= 0 && view->viewer->state == RFB_NORMAL)
        rfbUpdateClient(view->viewer);
    if (view->viewer->sock < 0) {
        uv_poll_stop(&view->poll);
        stop(view);
    } else if (view->owes_next && !sraRgnEmpty(view->viewer->requestedRegion)) {
        view->owes_next = false;
        channel_send_note(view->host, json_pack("{ss}", "type", "next"));
    }
}

static void on_readable(uv_poll_t *poll, int status, int events) {
    (void)events;
    struct view *view = poll->data;
    if (status < 0)
        rfbCloseClient(view->viewer);
    else
        rfbProcessClientMessage(view->viewer);
    update(view);
}

static void serve(void *user) {
    struct view *view = user;
    timer_stop(view->first_frame);
    uv_poll_start(&view->poll, UV_READABLE, on_readable);
}

static void on_screen_changed(void *user, struct screen_area area) {
    rfbMarkRectAsModified(((struct view *)user)->server, area.left, area.top, area.right,
                          area.bottom);
}

/* A frame that cannot be drawn leaves the picture as it was. */
static void on_frame(void *user, struct span piece, bool last) {
    struct view *view = user;
    struct error err;
    struct live_frame head;
    bytes_add(&view->frame, piece, &err);
    if (!last || !view->viewer || view->viewer->sock < 0)
        return;
    AUTO_BYTES struct bytes jpeg = {.limit = VIDEO_FRAME_LIMIT};
    if (view->frame.len > sizeof head) {
        memcpy(&head, view->frame.data, sizeof head);
        if (crypto_unbase64(span_from(bytes_span(&view->frame), sizeof head), &jpeg, &err) &&
            screen_draw_jpeg(&view->screen, bytes_span(&jpeg), &head.cover, on_screen_changed, view,
                             &err))
            view->page_width = head.page_width;
    }
    view->frame.len = 0;
    view->owes_next = true;
    serve(view);
    update(view);
}

static bool open_server(struct view *view, int64_t width, int64_t height, struct error *err) {
    if (width < 1 || width > LONGEST_SIDE || height < 1 || height > LONGEST_SIDE)
        return error_set(err, ERR_INVALID, "the host gave no size");
    screen_init(&view->screen, (int)width, (int)height);
    view->page_width = (double)width;
    view->arrow = make_arrow();
    rfbScreenInfoPtr server = view->server =
        rfbGetScreen(NULL, NULL, (int)width, (int)height, 8, 3, SCREEN_PIXEL);
    if (!server)
        return error_set(err, ERR_SYSTEM, "libvncserver cannot start");
    server->screenData = view;
    server->frameBuffer = (char *)view->screen.pixels;
    server->desktopName = "Vitrine";
    server->serverFormat.depth = server->depth = 24;
    server->port = server->ipv6port = server->deferUpdateTime = 0;
    server->cursor = NULL;
    server->getCursorPtr = cursor_for;
    server->ptrAddEvent = on_pointer;
    server->kbdAddEvent = on_key;
    server->setXCutText = on_latin1_clipboard;
    server->setXCutTextUTF8 = on_utf8_clipboard;
    view->text_messages.handleMessage = on_other_message;
    rfbInitServer(server);
    /* The library gets a copy of the descriptor, since it closes that while the loop still watches
     * ours. */
    view->viewer = rfbNewClient(server, dup(LIVE_VIEWER_FD));
    return (view->viewer && rfbEnableExtension(view->viewer, &view->text_messages, NULL)) ||
           error_set(err, ERR_UNAVAILABLE, "the viewer has gone");
}

/* Nothing from the viewer or the page has been read until the filter is in place. */
static void on_message(void *user, const char *type, json_t *message) {
    struct view *view = user;
    struct error err;
    if (!text_equals(type, "accepted") || view->server)
        return;
    if (!open_server(view, json_int_or(message, "width", 0), json_int_or(message, "height", 0),
                     &err) ||
        !confine_self(CONFINE_DESCRIPTORS, &err)) {
        log_error("live view: %s", err.message);
        view->failed = true;
        channel_close(view->host);
        stop(view);
        return;
    }
    channel_send_note(view->host, json_pack("{ss}", "type", "next"));
    timer_start(view->first_frame, FIRST_FRAME_MS);
}

int main(int argc, char **argv) {
    static const struct channel_events events = {on_message, on_frame, NULL, stop};
    static struct view view; /* handles that point into it are left for the exit to end */
    int64_t uid = 0;
    struct error err;
    if (argc != 3 || !text_to_number(span_of(argv[1]), 0, UINT32_MAX, &uid)) {
        fputs("vitrine-live is started by `vitrine serve`.\n", stderr);
        return 2;
    }
    if (!process_prepare())
        return 1;
    if (!process_drop_privileges((uid_t)uid, &err)) {
        log_error("live view: %s", err.message);
        return 1;
    }
    rfbLogEnable(0);
    uv_loop_t *loop = uv_default_loop();
    view.frame.limit = VIDEO_FRAME_LIMIT + sizeof(struct live_frame);
    view.input = (struct remote_input){.send = send_input, .user = &view};
    view.first_frame = timer_new(loop, serve, &view);
    view.poll.data = &view;
    uv_poll_init(loop, &view.poll, LIVE_VIEWER_FD);
    view.host = channel_new(loop, LIVE_HOST_FD, &events, &view);
    channel_send_note(view.host, json_pack("{ss ss}", "type", "viewer", "key", argv[2]));
    uv_run(loop, UV_RUN_DEFAULT);
    return view.failed;
}
