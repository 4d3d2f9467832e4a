#include "orchestrator/http/send_file.h"

#include "base/memory.h"
#include "base/os/loop.h"
#include "base/text.h"
#include "orchestrator/http/http_reply.h"

#include <sys/stat.h>

struct transfer {
    struct request *request;
    int fd;
    int64_t offset, end;
    bool reading, gone;
    size_t len;
    char piece[256 * KIB];
};

static bool read_piece(void *user, struct error *err) {
    struct transfer *transfer = user;
    size_t wanted = (size_t)(transfer->end - transfer->offset);
    ssize_t n =
        pread(transfer->fd, transfer->piece,
              wanted < sizeof transfer->piece ? wanted : sizeof transfer->piece, transfer->offset);
    transfer->len = n > 0 ? (size_t)n : 0;
    return n > 0 || error_set(err, ERR_SYSTEM, "the file is shorter than it was");
}

static void proceed(void *user);

static void on_piece_read(void *user, const struct error *failure) {
    struct transfer *transfer = user;
    transfer->reading = false;
    transfer->gone |= failure != NULL;
    transfer->offset += (int64_t)transfer->len;
    if (http_write(transfer->request, (struct span){transfer->piece, transfer->len}) ||
        transfer->gone)
        proceed(transfer);
}

static void proceed(void *user) {
    struct transfer *transfer = user;
    if (transfer->reading)
        return;
    transfer->reading = !transfer->gone && transfer->offset < transfer->end;
    if (transfer->reading) {
        job_run(transfer->request->loop, read_piece, on_piece_read, transfer);
        return;
    }
    http_end(transfer->request, !transfer->gone);
    close(transfer->fd);
    free(transfer);
}

static void on_gone(void *user) {
    ((struct transfer *)user)->gone = true;
    proceed(user);
}

/* Sets [*from, *to). False for anything but one range of bytes, which means the whole file. */
static bool read_range(const char *header, int64_t size, int64_t *from, int64_t *to) {
    if (!text_starts(header, "bytes="))
        return false;
    struct span last = span_of(header + strlen("bytes=")), first = span_cut(&last, '-');
    int64_t a = 0, b = size;
    if (!last.data || (!first.len && !last.len))
        return false;
    if (first.len && !text_to_number(first, 0, INT64_MAX, &a))
        return false;
    if (last.len && !text_to_number(last, a, INT64_MAX, &b))
        return false;
    *from = first.len ? a : size - (b < size ? b : size);
    *to = first.len && b < size ? b + 1 : size;
    return true;
}

bool send_file(struct request *request, int fd, const char *headers, struct error *err) {
    AUTO_FD int owned = fd;
    struct stat status;
    if (fstat(owned, &status) < 0)
        return error_set(err, ERR_SYSTEM, "cannot read the file: %m");
    int64_t size = status.st_size, from = 0, to = size;
    bool partial = read_range(http_header(request, "range"), size, &from, &to);
    char range[96] = "";
    if (partial && from >= to) {
        snprintf(range, sizeof range, "Content-Range: bytes */%lld\r\n", (long long)size);
        http_reply(request, 416, range, SPAN(""));
        return true;
    }
    if (partial)
        snprintf(range, sizeof range, "Content-Range: bytes %lld-%lld/%lld\r\n", (long long)from,
                 (long long)to - 1, (long long)size);
    AUTO_FREE char *all = memory_format("%sAccept-Ranges: bytes\r\n%s", headers, range);
    struct transfer *transfer = memory_new(sizeof *transfer);
    transfer->request = request;
    transfer->fd = take_fd(&owned);
    transfer->offset = text_equals(request->method, "HEAD") ? to : from;
    transfer->end = to;
    http_begin(request, partial ? 206 : 200, all, to - from,
               &(struct http_flow){proceed, on_gone, transfer});
    proceed(transfer);
    return true;
}
