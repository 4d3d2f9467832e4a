#include "orchestrator/s3/bucket.h"

#include "base/memory.h"
#include "orchestrator/s3/s3.h"
#include "orchestrator/s3/s3_refusal.h"

struct bucket *bucket_new(const char *url, const char *endpoint, struct error *err) {
    struct bucket *bucket = memory_new(sizeof *bucket);
    if (s3_place_read(&bucket->place, url, endpoint, err) && s3_connect(bucket, err))
        return bucket;
    free(bucket);
    return NULL;
}

bool bucket_has_lock(const struct bucket *bucket) {
    return bucket->has_lock;
}

/* Without an ETag, the next condition would be BUCKET_IF_ABSENT. */
static bool send_for_etag(struct bucket *bucket, const struct s3_request *request,
                          struct s3_reply *reply, struct error *err) {
    return s3_send(bucket, request, reply, err) &&
           (reply->status == 304 || *reply->object.etag || s3_refusal(request, reply, err));
}

static bool collect(void *user, int64_t offset, struct span piece, struct error *err) {
    struct bytes *out = user;
    out->len = (size_t)offset;
    return bytes_add(out, piece, err) || error_prefix(err, "an object in the bucket");
}

bool bucket_get(struct bucket *bucket, const char *key, struct bytes *out,
                struct bucket_object *object, struct error *err) {
    struct s3_request request = {.method = "GET",
                                 .key = key,
                                 .permission = "s3:GetObject, and s3:ListBucket on the bucket",
                                 .if_none_match = object && *object->etag ? object->etag : NULL,
                                 .sink = collect,
                                 .user = out};
    AUTO_REPLY struct s3_reply reply = {0};
    bool ok = send_for_etag(bucket, &request, &reply, err);
    if (!ok || !reply.object.size)
        bytes_clear(out);
    if (ok && object && reply.status != 304)
        *object = reply.object;
    return ok;
}

bool bucket_put(struct bucket *bucket, const char *key, struct span content, const char *if_etag,
                struct bucket_object *object, struct error *err) {
    struct s3_body body = s3_body_of(content);
    struct s3_request request = {.method = "PUT",
                                 .key = key,
                                 .permission = "s3:PutObject and s3:GetObject",
                                 .if_match = if_etag && *if_etag ? if_etag : NULL,
                                 .if_none_match = if_etag && !*if_etag ? "*" : NULL,
                                 .body = &body};
    AUTO_REPLY struct s3_reply reply = {0};
    if (!send_for_etag(bucket, &request, &reply, err))
        return false;
    reply.object.size = body.size;
    if (object)
        *object = reply.object;
    return true;
}

bool bucket_hold(struct bucket *bucket, const json_t *stored, bool held, struct error *err) {
    if (!bucket->has_lock)
        return true;
    AUTO_FREE char *text =
        memory_format("<LegalHold xmlns=\"" S3_XML_NAMESPACE "\"><Status>%s</Status></LegalHold>",
                      held ? "ON" : "OFF");
    struct s3_body body = s3_body_of(span_of(text));
    struct s3_request request = {
        .method = "PUT",
        .key = json_text_or(stored, "key", ""),
        .query = {{"legal-hold", ""}, {"versionId", json_text_at(stored, "version")}},
        .permission = "s3:PutObjectLegalHold",
        .body = &body};
    AUTO_REPLY struct s3_reply reply = {0};
    return s3_send(bucket, &request, &reply, err);
}
