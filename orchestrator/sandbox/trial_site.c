#include "orchestrator/sandbox/trial_site.h"

#include "base/memory.h"
#include "base/os/stream.h"

#define HEAD_LIMIT (16 * KIB)
/* SOCKS5's two answers, "no password" and "connected", need nothing from their questions. */
#define SOCKS_ANSWERS "\5\0\5\0\0\1\0\0\0\0\0\0"
#define EMPTY_PAGE \
    "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"

struct visit {
    struct trial_site *site;
    struct stream *stream;
    struct bytes request;
};

static void on_data(void *user, struct span data) {
    struct visit *visit = user;
    struct error err;
    if (!bytes_add(&visit->request, data, &err)) {
        stream_close(visit->stream);
    } else if (span_contains(bytes_span(&visit->request), "\r\n\r\n")) {
        visit->site->saw_forbidden |= span_contains(bytes_span(&visit->request), TRIAL_FORBIDDEN);
        stream_write(visit->stream, SPAN(EMPTY_PAGE));
        stream_finish(visit->stream);
    }
}

static void on_end(void *user, bool failed) {
    (void)failed;
    stream_close(((struct visit *)user)->stream);
}

static void on_closed(void *user) {
    bytes_clear(&((struct visit *)user)->request);
    free(user);
}

static void on_accept(void *user, int fd) {
    static const struct stream_events events = {on_data, NULL, on_end, on_closed};
    struct visit *visit = memory_new(sizeof *visit);
    *visit = (struct visit){.site = user, .request.limit = HEAD_LIMIT};
    visit->stream = stream_new(visit->site->loop, fd, &events, visit);
    stream_write(visit->stream, SPAN(SOCKS_ANSWERS));
}

void trial_site_start(struct trial_site *site, uv_loop_t *loop, int gate_fd) {
    site->loop = loop;
    site->listener = listener_new(loop, gate_fd, on_accept, site);
}
