#include "orchestrator/s3/bucket_file.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/s3/s3.h"
#include "orchestrator/s3/s3_refusal.h"

#define PARTS 10000

struct upload {
    struct bucket *bucket;
    const char *key, *id; /* the id is NULL for a file that goes in one piece */
    int fd;
    int64_t size;
    struct sha256_ctx hash;
};

static bool put_part(struct upload *upload, int64_t index, struct s3_reply *reply,
                     struct error *err) {
    int64_t offset = index * BUCKET_PART_BYTES, left = upload->size - offset;
    AUTO_FREE char *number = upload->id ? memory_format("%d", (int)index + 1) : NULL;
    struct s3_body body;
    struct s3_request request = {.method = "PUT",
                                 .key = upload->key,
                                 .query = {{"partNumber", number}, {"uploadId", upload->id}},
                                 .permission = "s3:PutObject",
                                 .body = &body,
                                 .pace = S3_PACE_FILE};
    return s3_body_of_file(&body, upload->fd, offset,
                           left < BUCKET_PART_BYTES ? left : BUCKET_PART_BYTES, &upload->hash,
                           err) &&
           s3_send(upload->bucket, &request, reply, err) &&
           (*reply->object.etag || s3_refusal(&request, reply, err));
}

static bool put_parts(struct upload *upload, struct s3_reply *reply, struct error *err) {
    AUTO_BYTES struct bytes parts = {.limit = PARTS * KIB};
    if (!bytes_add(&parts, SPAN("<CompleteMultipartUpload xmlns=\"" S3_XML_NAMESPACE "\">"), err))
        return false;
    for (int index = 0; index * BUCKET_PART_BYTES < upload->size; index++)
        if (!put_part(upload, index, reply, err) ||
            !bytes_format(&parts, err, "<Part><PartNumber>%d</PartNumber><ETag>", index + 1) ||
            !text_add_html(&parts, span_of(reply->object.etag), err) ||
            !bytes_add(&parts, SPAN("</ETag></Part>"), err))
            return false;
    if (!bytes_add(&parts, SPAN("</CompleteMultipartUpload>"), err))
        return false;
    struct s3_body body = s3_body_of(bytes_span(&parts));
    struct s3_request request = {.method = "POST",
                                 .key = upload->key,
                                 .query = {{"uploadId", upload->id}},
                                 .permission = "s3:PutObject",
                                 .body = &body,
                                 .pace = S3_PACE_ASSEMBLY,
                                 .answer = "CompleteMultipartUploadResult"};
    return s3_send(upload->bucket, &request, reply, err);
}

/* If this fails too, the parts stay until a lifecycle rule removes them. */
static void abandon(const struct upload *upload) {
    struct s3_request request = {.method = "DELETE",
                                 .key = upload->key,
                                 .query = {{"uploadId", upload->id}},
                                 .permission = "s3:AbortMultipartUpload"};
    AUTO_REPLY struct s3_reply reply = {0};
    struct error ignored;
    s3_send(upload->bucket, &request, &reply, &ignored);
}

static bool put_in_parts(struct upload *upload, struct s3_reply *reply, struct error *err) {
    if (upload->size > PARTS * BUCKET_PART_BYTES)
        return error_set(err, ERR_TOO_LARGE,
                         "%s is over the %d MiB that a file in the bucket may be", upload->key,
                         (int)(PARTS * BUCKET_PART_BYTES >> 20));
    struct s3_body nothing = s3_body_of(SPAN(""));
    struct s3_request request = {.method = "POST",
                                 .key = upload->key,
                                 .query = {{"uploads", ""}},
                                 .permission = "s3:PutObject",
                                 .body = &nothing,
                                 .answer = "InitiateMultipartUploadResult"};
    AUTO_REPLY struct s3_reply begun = {0};
    if (!s3_send(upload->bucket, &request, &begun, err))
        return false;
    upload->id = json_text_or(begun.xml, "UploadId", "");
    if (!*upload->id)
        return s3_refusal(&request, &begun, err);
    if (put_parts(upload, reply, err))
        return true;
    abandon(upload);
    return false;
}

json_t *bucket_put_file(struct bucket *bucket, const char *key, int fd, struct error *err) {
    struct stat status;
    if (fstat(fd, &status) < 0) {
        error_set(err, ERR_SYSTEM, "cannot read the file for %s: %m", key);
        return NULL;
    }
    struct upload upload = {.bucket = bucket, .key = key, .fd = fd, .size = status.st_size};
    sha256_init(&upload.hash);
    AUTO_REPLY struct s3_reply reply = {0};
    if (!(upload.size > BUCKET_PART_BYTES ? put_in_parts(&upload, &reply, err)
                                          : put_part(&upload, 0, &reply, err)))
        return NULL;
    return json_pack("{ss sI ss ss*}", "key", key, "size", (json_int_t)upload.size, "sha256",
                     crypto_digest_finish(&upload.hash).hex, "version",
                     *reply.object.version ? reply.object.version : NULL);
}

struct download {
    const char *key;
    int fd;
    int64_t size;
    struct sha256_ctx hash;
};

static bool differs(const struct download *download, struct error *err) {
    return error_set(err, ERR_INVALID,
                     "%s in the bucket is not what was stored there; restore the object",
                     download->key);
}

static bool write_piece(void *user, int64_t offset, struct span piece, struct error *err) {
    struct download *download = user;
    if ((int64_t)piece.len > download->size - offset)
        return differs(download, err);
    if (!offset) {
        sha256_init(&download->hash);
        lseek(download->fd, 0, SEEK_SET);
    }
    crypto_digest_add(&download->hash, piece);
    return file_write_all(download->fd, piece, err);
}

bool bucket_get_file(struct bucket *bucket, const json_t *stored, int fd, struct error *err) {
    struct download download = {
        .key = json_text_or(stored, "key", ""), .fd = fd, .size = json_int_or(stored, "size", 0)};
    sha256_init(&download.hash);
    struct s3_request request = {
        .method = "GET",
        .key = download.key,
        .query = {{"versionId", json_text_at(stored, "version")}},
        .permission = "s3:GetObject, s3:GetObjectVersion, and s3:ListBucket on the bucket",
        .pace = S3_PACE_FILE,
        .sink = write_piece,
        .user = &download};
    AUTO_REPLY struct s3_reply reply = {0};
    bool ok =
        s3_send(bucket, &request, &reply, err) &&
        ((reply.object.size == download.size &&
          text_equals(crypto_digest_finish(&download.hash).hex, json_text_at(stored, "sha256"))) ||
         differs(&download, err));
    lseek(fd, 0, SEEK_SET);
    if (!ok && ftruncate(fd, 0) < 0)
        error_prefix(err, "cannot empty the file again (%m)");
    return ok;
}
