#include "orchestrator/s3/bucket_parts.h"

#include "base/memory.h"
#include "orchestrator/s3/object_cipher.h"
#include "orchestrator/s3/parallel_requests.h"
#include "orchestrator/s3/s3.h"

#include <fcntl.h>
#include <unistd.h>

#define PART_BYTES ((int64_t)4 << 20)

static int64_t end_of_part(const struct bucket_parts *parts, int64_t start) {
    return parts->size - start < PART_BYTES ? parts->size : start + PART_BYTES;
}

static char *key_of_part(const struct bucket_parts *parts, int64_t start) {
    return memory_format("%s%lld", parts->prefix, (long long)(start / PART_BYTES));
}

bool bucket_parts_put(const struct bucket_parts *parts, struct error *err) {
    AUTO_FREE char *plain = memory_new(PART_BYTES);
    for (int64_t start = 0; start < parts->size; start += PART_BYTES) {
        AUTO_BYTES struct bytes object = {.limit = (size_t)object_cipher_size(PART_BYTES)};
        AUTO_FREE char *key = key_of_part(parts, start);
        size_t size = (size_t)(end_of_part(parts, start) - start);
        if (pread(parts->fd, plain, size, start) != (ssize_t)size)
            return error_set(err, ERR_SYSTEM, "cannot read the file for %s", key);
        if (!object_encrypt(parts->secret, key, (struct span){plain, size}, &object, err) ||
            !bucket_put(parts->bucket, key, bytes_span(&object), NULL, NULL, err))
            return false;
    }
    return true;
}

struct download {
    const struct bucket_parts *parts;
    const char *key;
    int64_t start, at, end;
    struct object_reader reader;
};

static bool has_wrong_size(const struct download *download, struct error *err) {
    return error_set(err, ERR_INVALID, "%s in the bucket has the wrong size", download->key);
}

static bool write_piece(void *user, struct span piece, struct error *err) {
    struct download *download = user;
    if ((int64_t)piece.len > download->end - download->at)
        return has_wrong_size(download, err);
    while (piece.len) {
        ssize_t n = pwrite(download->parts->fd, piece.data, piece.len, download->at);
        if (n < 0)
            return error_set(err, ERR_SYSTEM, "cannot write %s to the disk: %m", download->key);
        download->at += n;
        piece = span_from(piece, (size_t)n);
    }
    return true;
}

static void start_over(struct download *download) {
    download->at = download->start;
    download->reader = (struct object_reader){.secret = download->parts->secret,
                                              .place = download->key,
                                              .sink = write_piece,
                                              .user = download};
}

static bool take_piece(void *user, int64_t offset, struct span piece, struct error *err) {
    struct download *download = user;
    if (!offset)
        start_over(download);
    return object_reader_add(&download->reader, piece, err);
}

static bool get_part(void *user, json_t *item, struct error *err) {
    const struct bucket_parts *parts = user;
    int64_t start = json_integer_value(item);
    AUTO_FREE char *key = key_of_part(parts, start);
    struct download download = {parts, key, start, .end = end_of_part(parts, start)};
    struct s3_request request = {.method = "GET",
                                 .key = key,
                                 .permission = "s3:GetObject, and s3:ListBucket on the bucket",
                                 .pace = S3_PACE_FILE,
                                 .sink = take_piece,
                                 .user = &download};
    AUTO_REPLY struct s3_reply reply = {0};
    start_over(&download);
    if (!s3_send(parts->bucket, &request, &reply, err) ||
        !object_reader_finish(&download.reader, err))
        return false;
    /* The disk works while the rest arrives, so that the caller's fsync has little left to do. */
    sync_file_range(parts->fd, start, download.end - start, SYNC_FILE_RANGE_WRITE);
    return download.at == download.end || has_wrong_size(&download, err);
}

bool bucket_parts_get(const struct bucket_parts *parts, struct error *err) {
    struct bucket_parts shared = *parts;
    json_auto_t *starts = json_array();
    for (int64_t start = 0; start < parts->size; start += PART_BYTES)
        json_array_append_new(starts, json_integer(start));
    return parallel_requests_over(starts, get_part, &shared, err);
}
