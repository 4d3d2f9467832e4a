#include "recorder/warc/warc_writer.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW (16 + MAX_WBITS)
#define HEADERS_LIMIT (16 * MIB)

struct warc_writer {
    int fd;
    int64_t offset;
    z_stream stream;
};

struct warc_writer *warc_writer_new(int fd) {
    struct warc_writer *writer = memory_new(sizeof *writer);
    writer->fd = fd;
    if (deflateInit2(&writer->stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, 8,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        abort();
    return writer;
}

void warc_writer_free(struct warc_writer *writer) {
    deflateEnd(&writer->stream);
    free(writer);
}

json_t *warc_headers_new(const char *type, const char *uri, int64_t time_ms,
                         const char *content_type) {
    char id[33];
    crypto_random_hex(id, 32);
    json_t *headers = json_array();
    headers_add(headers, "WARC-Type", json_string(type));
    headers_add(headers, "WARC-Record-ID",
                json_sprintf("<urn:uuid:%.8s-%.4s-4%.3s-8%.3s-%.12s>", id, id + 8, id + 12, id + 16,
                             id + 20));
    headers_add(headers, "WARC-Target-URI", uri ? json_string(uri) : NULL);
    headers_add(headers, "WARC-Date", json_string(clock_format(time_ms).text));
    headers_add(headers, "Content-Type", json_string(content_type));
    return headers;
}

static bool compress_piece(struct warc_writer *writer, struct span piece, int flush,
                           struct error *err) {
    unsigned char out[64 * KIB];
    writer->stream.next_in = (const unsigned char *)piece.data;
    writer->stream.avail_in = (unsigned)piece.len;
    do {
        writer->stream.next_out = out;
        writer->stream.avail_out = sizeof out;
        deflate(&writer->stream, flush);
        size_t len = sizeof out - writer->stream.avail_out;
        if (!file_write_all(writer->fd, (struct span){(char *)out, len}, err))
            return false;
        writer->offset += (int64_t)len;
    } while (!writer->stream.avail_out);
    return true;
}

static bool add_piece(void *writer, struct span piece, struct error *err) {
    return compress_piece(writer, piece, Z_NO_FLUSH, err);
}

bool warc_write(struct warc_writer *writer, json_t *headers, struct span head,
                const struct payload *payload, struct warc_place *place, struct error *err) {
    AUTO_BYTES struct bytes start = {.limit = HEADERS_LIMIT};
    long long length = (long long)head.len + (payload ? payload->size : 0);
    headers_add(headers, "Content-Length", json_sprintf("%lld", length));
    place->offset = writer->offset;
    deflateReset(&writer->stream);
    if (!headers_write(&start, "WARC/1.1", headers, err) ||
        !add_piece(writer, bytes_span(&start), err) || !add_piece(writer, head, err))
        return false;
    if (payload && !payload_pour(payload, add_piece, writer, err))
        return false;
    bool ok = compress_piece(writer, SPAN("\r\n\r\n"), Z_FINISH, err);
    place->length = writer->offset - place->offset;
    return ok;
}
