#include "orchestrator/server/api/send_log.h"

#include "base/memory.h"
#include "base/os/loop.h"
#include "base/text.h"
#include "recorder/log/action_log.h"

#define FOLLOW_POLL_MS 100 /* the host writes the log, and tells the server nothing of it */

struct transfer {
    struct request *request;
    const struct records *followed;
    struct timer *poll;
    int fd;
    int64_t offset, seq, after;
    bool may_grow, at_end, reading, gone;
    struct bytes out;
};

static bool add_line(struct transfer *transfer, struct span line, struct error *err) {
    struct bytes *out = &transfer->out;
    if (transfer->followed && !bytes_format(out, err, "id: %lld\ndata: ", (long long)transfer->seq))
        return false;
    return bytes_add(out, line, err) &&
           bytes_add(out, transfer->followed ? SPAN("\n\n") : SPAN("\n"), err);
}

/* An entry's seq is its line number, so nothing that the host wrote is parsed here. */
static bool read_lines(void *user, struct error *err) {
    struct transfer *transfer = user;
    AUTO_FREE char *piece = memory_new(ACTION_LINE_LIMIT + 1);
    ssize_t n = pread(transfer->fd, piece, ACTION_LINE_LIMIT + 1, transfer->offset);
    if (n < 0)
        return error_set(err, ERR_SYSTEM, "cannot read the log: %m");
    transfer->at_end = true;
    for (struct span rest = {piece, (size_t)n}; rest.len;) {
        struct span line = span_cut(&rest, '\n');
        if (!rest.data)
            break;
        transfer->at_end = false;
        transfer->offset += (int64_t)line.len + 1;
        if (++transfer->seq > transfer->after && !add_line(transfer, line, err))
            return false;
    }
    return true;
}

static void finish(struct transfer *transfer) {
    http_end(transfer->request, !transfer->gone);
    timer_free(transfer->poll);
    bytes_clear(&transfer->out);
    close(transfer->fd);
    free(transfer);
}

static void proceed(void *user);

static void on_lines_read(void *user, const struct error *failure) {
    struct transfer *transfer = user;
    transfer->reading = false;
    transfer->gone |= failure != NULL;
    bool has_room = http_write(transfer->request, bytes_span(&transfer->out));
    transfer->out.len = 0;
    if (transfer->gone || (transfer->at_end && !transfer->may_grow))
        finish(transfer);
    else if (transfer->at_end)
        timer_start(transfer->poll, FOLLOW_POLL_MS);
    else if (has_room)
        proceed(transfer);
}

static bool is_followed(const struct transfer *transfer) {
    const struct request *request = transfer->request;
    if (!transfer->followed || http_is_gone(request) || !request->principal->role)
        return false;
    return records_is_open(transfer->followed, request->params[0]);
}

static void proceed(void *user) {
    struct transfer *transfer = user;
    if (transfer->reading)
        return;
    if (transfer->gone) {
        finish(transfer);
        return;
    }
    /* This is asked before the read, so that the read after a session's end is the last. */
    transfer->may_grow = is_followed(transfer);
    transfer->reading = true;
    job_run(transfer->request->loop, read_lines, on_lines_read, transfer);
}

static void on_gone(void *user) {
    ((struct transfer *)user)->gone = true;
    proceed(user);
}

void send_log(struct request *request, int fd, int64_t after, const struct records *followed) {
    struct transfer *transfer = memory_new(sizeof *transfer);
    *transfer = (struct transfer){
        .request = request, .followed = followed, .fd = fd, .after = after, .out.limit = 8 * MIB};
    transfer->poll = timer_new(request->loop, proceed, transfer);
    http_begin(request, 200,
               followed ? "Content-Type: text/event-stream\r\nX-Accel-Buffering: no\r\n"
                        : "Content-Type: application/x-ndjson\r\n",
               -1, &(struct http_flow){proceed, on_gone, transfer});
    proceed(transfer);
}

bool send_log_position(const struct request *request, int64_t *after, struct error *err) {
    const char *text = http_header(request, "last-event-id");
    if (!text)
        text = http_query(request, "after");
    return !text || text_to_number(span_of(text), 0, INT64_MAX, after) ||
           error_set(err, ERR_INVALID, "after: must be the seq of an entry, or 0");
}
