#include "orchestrator/s3/bucket_file.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/s3/object_cipher.h"
#include "orchestrator/s3/s3.h"
#include "orchestrator/s3/s3_refusal.h"

#define PARTS 10000

struct encryption {
    struct object_cipher cipher;
    int64_t file_size, offset;
    struct bytes pending; /* encrypted, and not yet sent */
};

struct upload {
    struct bucket *bucket;
    const char *key, *id; /* the id is NULL for a file that goes in one piece */
    int fd;
    int64_t size;                  /* of the object */
    struct sha256_ctx hash;        /* of the file */
    struct encryption *encryption; /* or NULL */
};

/* Encrypts the file until `pending` has `size` bytes. No chunk is encrypted twice, so a file that
 * changes meanwhile cannot make a nonce repeat. */
static bool encrypt_part(struct upload *upload, size_t size, struct s3_body *body,
                         struct error *err) {
    struct encryption *encryption = upload->encryption;
    char chunk[OBJECT_CIPHER_CHUNK];
    while (encryption->pending.len < size) {
        size_t left = (size_t)(encryption->file_size - encryption->offset);
        struct span plain = {chunk, left < sizeof chunk ? left : sizeof chunk};
        ssize_t n = pread(upload->fd, chunk, plain.len, encryption->offset);
        if (n < 0)
            return error_set(err, ERR_SYSTEM, "cannot read a file for the bucket: %m");
        if ((size_t)n < plain.len)
            return error_set(err, ERR_SYSTEM, "a file shrank on its way to the bucket");
        encryption->offset += n;
        crypto_digest_add(&upload->hash, plain);
        if (!object_cipher_add(&encryption->cipher, plain, &encryption->pending, err))
            return false;
    }
    *body = s3_body_of((struct span){encryption->pending.data, size});
    return true;
}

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
    int64_t size = left < BUCKET_PART_BYTES ? left : BUCKET_PART_BYTES;
    bool has_body = upload->encryption
                        ? encrypt_part(upload, (size_t)size, &body, err)
                        : s3_body_of_file(&body, upload->fd, offset, size, &upload->hash, err);
    if (!has_body || !s3_send(upload->bucket, &request, reply, err))
        return false;
    if (upload->encryption)
        bytes_consume(&upload->encryption->pending, (size_t)size);
    return *reply->object.etag || s3_refusal(&request, reply, err);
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

static json_t *put_file(struct bucket *bucket, const char *key, int fd,
                        struct encryption *encryption, struct error *err) {
    struct stat status;
    if (fstat(fd, &status) < 0) {
        error_set(err, ERR_SYSTEM, "cannot read the file for %s: %m", key);
        return NULL;
    }
    struct upload upload = {
        .bucket = bucket, .key = key, .fd = fd, .size = status.st_size, .encryption = encryption};
    if (encryption) {
        encryption->file_size = status.st_size;
        upload.size = object_cipher_size(status.st_size);
    }
    sha256_init(&upload.hash);
    AUTO_REPLY struct s3_reply reply = {0};
    if (!(upload.size > BUCKET_PART_BYTES ? put_in_parts(&upload, &reply, err)
                                          : put_part(&upload, 0, &reply, err)))
        return NULL;
    return json_pack("{ss sI ss ss* so*}", "key", key, "size", (json_int_t)status.st_size, "sha256",
                     crypto_digest_finish(&upload.hash).hex, "version",
                     *reply.object.version ? reply.object.version : NULL, "encrypted",
                     encryption ? json_true() : NULL);
}

json_t *bucket_put_file(struct bucket *bucket, const char *key, int fd, struct error *err) {
    return put_file(bucket, key, fd, NULL, err);
}

json_t *bucket_put_encrypted(struct bucket *bucket, const struct mac_key *secret, const char *key,
                             int fd, struct error *err) {
    struct encryption encryption = {.pending.limit = BUCKET_PART_BYTES + 2 * OBJECT_CIPHER_CHUNK};
    json_t *stored = object_cipher_begin(&encryption.cipher, secret, key, &encryption.pending, err)
                         ? put_file(bucket, key, fd, &encryption, err)
                         : NULL;
    bytes_clear(&encryption.pending);
    return stored;
}

struct download {
    const char *key;
    int fd;
    int64_t size, written;
    struct sha256_ctx hash;
    struct object_reader reader; /* in use if it has a secret */
};

static bool differs(const struct download *download, struct error *err) {
    return error_set(err, ERR_INVALID,
                     "%s in the bucket is not what was stored there; restore the object",
                     download->key);
}

static bool write_piece(void *user, struct span piece, struct error *err) {
    struct download *download = user;
    if ((int64_t)piece.len > download->size - download->written)
        return differs(download, err);
    download->written += (int64_t)piece.len;
    crypto_digest_add(&download->hash, piece);
    return file_write_all(download->fd, piece, err);
}

static void start_over(struct download *download, const struct mac_key *secret) {
    download->written = 0;
    download->reader = (struct object_reader){
        .secret = secret, .place = download->key, .sink = write_piece, .user = download};
    sha256_init(&download->hash);
    lseek(download->fd, 0, SEEK_SET);
}

static bool take_piece(void *user, int64_t offset, struct span piece, struct error *err) {
    struct download *download = user;
    if (!offset)
        start_over(download, download->reader.secret);
    return download->reader.secret ? object_reader_add(&download->reader, piece, err)
                                   : write_piece(download, piece, err);
}

static bool check_whole(struct download *download, const json_t *stored, struct error *err) {
    if (download->reader.secret && !object_reader_finish(&download->reader, err))
        return false;
    return text_equals(crypto_digest_finish(&download->hash).hex, json_text_at(stored, "sha256")) ||
           differs(download, err);
}

static bool get_file(struct bucket *bucket, const struct mac_key *secret, const json_t *stored,
                     int fd, struct error *err) {
    struct download download = {
        .key = json_text_or(stored, "key", ""), .fd = fd, .size = json_int_or(stored, "size", 0)};
    start_over(&download, secret);
    struct s3_request request = {
        .method = "GET",
        .key = download.key,
        .query = {{"versionId", json_text_at(stored, "version")}},
        .permission = "s3:GetObject, s3:GetObjectVersion, and s3:ListBucket on the bucket",
        .pace = S3_PACE_FILE,
        .sink = take_piece,
        .user = &download};
    AUTO_REPLY struct s3_reply reply = {0};
    bool ok = s3_send(bucket, &request, &reply, err) && check_whole(&download, stored, err);
    lseek(fd, 0, SEEK_SET);
    if (!ok && ftruncate(fd, 0) < 0)
        error_prefix(err, "cannot empty the file again (%m)");
    return ok;
}

bool bucket_get_file(struct bucket *bucket, const json_t *stored, int fd, struct error *err) {
    return get_file(bucket, NULL, stored, fd, err);
}

bool bucket_get_encrypted(struct bucket *bucket, const struct mac_key *secret, const json_t *stored,
                          int fd, struct error *err) {
    return get_file(bucket, secret, stored, fd, err);
}
