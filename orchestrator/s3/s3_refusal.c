#include "orchestrator/s3/s3_refusal.h"

#include "base/memory.h"
#include "base/text.h"

#define LATER "try again later"

/* Only a code can say that an object is missing: a bare 404 may be a proxy's. */
static const struct {
    const char *codes;
    enum error_kind kind;
    const char *remedy;
} known[] = {
    {"NoSuchKey NoSuchVersion", ERR_NOT_FOUND, "there is no such object"},
    {"PreconditionFailed ConditionalRequestConflict", ERR_CONFLICT, "another write came first"},
    {"NoSuchBucket InvalidBucketName", ERR_DENIED,
     "there is no such bucket; create it, or correct fleet.bucket"},
    {"InvalidAccessKeyId", ERR_DENIED,
     "it does not know the key; check AWS_ACCESS_KEY_ID, and AWS_SESSION_TOKEN if it has one"},
    {"SignatureDoesNotMatch", ERR_DENIED,
     "check AWS_SECRET_ACCESS_KEY, and that no proxy changes the host or the path"},
    {"ExpiredToken InvalidToken TokenRefreshRequired", ERR_DENIED,
     "start the node with a fresh AWS_SESSION_TOKEN"},
    {"RequestTimeTooSkewed", ERR_DENIED, "this machine's clock is far from the store's; set it"},
    {"InvalidObjectState", ERR_DENIED,
     "the object is in cold storage; restore it, and keep lifecycle rules from archiving"},
    {"NotImplemented", ERR_DENIED, "the store lacks this part of S3; use another"},
    {"BadDigest XAmzContentSHA256Mismatch IncompleteBody", ERR_UNAVAILABLE,
     "the bytes were damaged on the way; " LATER},
    {"InternalError SlowDown ServiceUnavailable RequestTimeout OperationAborted NoSuchUpload "
     "TemporaryRedirect",
     ERR_UNAVAILABLE, LATER},
};

static bool is_wrong_region(const struct s3_reply *reply) {
    return text_has_word("PermanentRedirect AuthorizationHeaderMalformed InvalidRegion "
                         "IllegalLocationConstraintException",
                         reply->code);
}

static bool find_remedy(const struct s3_request *request, const struct s3_reply *reply,
                        struct error *err) {
    for (size_t i = 0; i < COUNT(known); i++)
        if (text_has_word(known[i].codes, reply->code))
            return error_set(err, known[i].kind, "%s", known[i].remedy);
    if (is_wrong_region(reply))
        return error_set(err, ERR_DENIED, "set AWS_REGION to %s",
                         *reply->region ? reply->region : "the bucket's region");
    if (reply->status == 403)
        return error_set(err, ERR_DENIED, "the credentials need %s", request->permission);
    if (reply->status >= 500 || reply->status == 408 || reply->status == 429 ||
        (reply->status == 200 && *reply->code))
        return error_set(err, ERR_UNAVAILABLE, LATER);
    if (*reply->code)
        return error_set(err, ERR_DENIED, "look that code up in the store's manual");
    return error_set(err, reply->status < 300 ? ERR_UNAVAILABLE : ERR_DENIED,
                     "that is no answer of S3; check fleet.endpoint or AWS_ENDPOINT_URL");
}

bool s3_refusal(const struct s3_request *request, const struct s3_reply *reply, struct error *err) {
    find_remedy(request, reply, err);
    if (err->kind == ERR_NOT_FOUND && request->if_match)
        err->kind = ERR_CONFLICT;
    if (err->kind == ERR_CONFLICT && reply->repeated)
        error_set(err, ERR_UNAVAILABLE, "the write was sent twice, and the first may have landed");
    return error_set(err, err->kind, "the store answered %s %.200s with %ld%s%s: %s",
                     request->method, request->key ? request->key : "on the bucket", reply->status,
                     *reply->code ? " " : "", reply->code, err->message);
}
