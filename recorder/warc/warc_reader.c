#include "recorder/warc/warc_reader.h"

#include "base/memory.h"
#include "base/text.h"

#include <sys/param.h>
#include <zlib.h>

#define GZIP_WINDOW (16 + MAX_WBITS)
#define RECORD_LIMIT ((int64_t)5 << 30)

static bool is_damaged(int64_t offset, const char *why, struct error *err) {
    return error_set(err, ERR_INVALID, "the record at byte %lld %s", (long long)offset, why);
}

static bool inflate_member(const struct warc_file *file, int64_t offset, z_stream *stream,
                           struct bytes *kept, struct error *err) {
    unsigned char in[16 * KIB], out[64 * KIB];
    for (int status = Z_OK; status != Z_STREAM_END;) {
        if (!stream->avail_in) {
            int64_t at = offset + (int64_t)stream->total_in;
            ssize_t got =
                pread(file->fd, in, (size_t)MIN((int64_t)sizeof in, MAX(file->length - at, 0)),
                      file->start + at);
            if (got <= 0)
                return is_damaged(offset, "is cut off", err);
            stream->next_in = in;
            stream->avail_in = (unsigned)got;
        }
        stream->next_out = out;
        stream->avail_out = sizeof out;
        status = inflate(stream, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END)
            return is_damaged(offset, "is not valid gzip", err);
        if ((int64_t)stream->total_out > RECORD_LIMIT)
            return is_damaged(offset, "is larger than 5 GiB", err);
        if (!bytes_append(kept, out, MIN(sizeof out - stream->avail_out, kept->limit - kept->len),
                          err))
            return false;
    }
    return true;
}

bool warc_read(const struct warc_file *file, int64_t offset, size_t keep, struct warc_record *out,
               struct error *err) {
    __attribute__((cleanup(inflateEnd))) z_stream stream = {0};
    out->memory.limit = keep;
    if (inflateInit2(&stream, GZIP_WINDOW) != Z_OK)
        return error_set(err, ERR_SYSTEM, "zlib cannot start");
    if (!inflate_member(file, offset, &stream, &out->memory, err))
        return false;
    struct span version = {0};
    out->next = offset + (int64_t)stream.total_in;
    out->block = bytes_span(&out->memory);
    out->headers = headers_read(&out->block, &version);
    if (!span_starts(version, "WARC/1.") ||
        !text_to_number(span_of(headers_find(out->headers, "Content-Length")), 0, RECORD_LIMIT,
                        &out->block_size))
        return is_damaged(offset, "is no WARC record", err);
    int64_t head_size = (int64_t)(out->memory.len - out->block.len);
    if (head_size + out->block_size + 4 != (int64_t)stream.total_out)
        return is_damaged(offset, "does not have the length that it states", err);
    out->block.len = MIN(out->block.len, (size_t)out->block_size);
    return true;
}

void warc_record_clear(struct warc_record *record) {
    json_decref(record->headers);
    bytes_clear(&record->memory);
    *record = (struct warc_record){0};
}
