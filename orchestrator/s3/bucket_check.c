#include "orchestrator/s3/bucket_check.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/s3/bucket_list.h"
#include "orchestrator/s3/s3.h"

#define TRIALS "checks/"
#define ABANDONED_MS 600000
#define OTHER_ETAG "\"00000000000000000000000000000000\""

/* This comes before any write, since some stores make a missing bucket when it is written to. */
static bool find_lock(struct bucket *bucket, struct error *err) {
    struct s3_request request = {.method = "GET",
                                 .query = {{"object-lock", ""}},
                                 .permission = "s3:GetBucketObjectLockConfiguration",
                                 .answer = "ObjectLockConfiguration"};
    AUTO_REPLY struct s3_reply reply = {0};
    if (!s3_send(bucket, &request, &reply, err))
        return text_has_word("ObjectLockConfigurationNotFoundError NotImplemented", reply.code);
    bucket->has_lock = text_equals(json_text_at(reply.xml, "ObjectLockEnabled"), "Enabled");
    return !s3_xml_is(json_array_get(json_object_get(reply.xml, S3_XML_ITEMS), 0), "Rule") ||
           error_set(err, ERR_DENIED,
                     "the bucket has a default retention, under which no lease, login or session "
                     "could be deleted; remove that rule, and keep Object Lock for legal holds");
}

static bool remove_if_abandoned(void *bucket, const struct bucket_entry *entry, struct error *err) {
    return entry->age_ms < ABANDONED_MS || bucket_purge(bucket, entry->key, false, err);
}

static bool is_missing(struct bucket *bucket, const char *key, struct error *err) {
    AUTO_BYTES struct bytes content = {.limit = 64 * KIB};
    if (!bucket_get(bucket, key, &content, NULL, err))
        return err->kind == ERR_NOT_FOUND;
    return error_set(err, ERR_DENIED,
                     "the store still serves an object that was deleted; a fleet needs one with "
                     "consistent reads, and no cache before it");
}

static bool is_refused(struct bucket *bucket, const char *key, const char *if_etag,
                       struct error *err) {
    if (!bucket_put(bucket, key, SPAN("refused"), if_etag, NULL, err))
        return err->kind == ERR_CONFLICT;
    return error_set(err, ERR_DENIED,
                     "the store ignores %s on writes, so two nodes could overwrite one login; use "
                     "one that has conditional writes",
                     *if_etag ? "If-Match" : "If-None-Match");
}

static bool keeps_conditions(struct bucket *bucket, const char *key, struct error *err) {
    struct bucket_object first;
    return bucket_put(bucket, key, SPAN("first"), BUCKET_IF_ABSENT, &first, err) &&
           is_refused(bucket, key, BUCKET_IF_ABSENT, err) &&
           is_refused(bucket, key, OTHER_ETAG, err) &&
           bucket_put(bucket, key, SPAN("second"), first.etag, NULL, err);
}

static bool try_store(struct bucket *bucket, struct error *err) {
    char name[17];
    crypto_random_hex(name, sizeof name - 1);
    AUTO_FREE char *key = memory_format(TRIALS "%s", name);
    if (!find_lock(bucket, err) ||
        !bucket_list(bucket, TRIALS, NULL, remove_if_abandoned, bucket, err))
        return false;
    if (keeps_conditions(bucket, key, err))
        return bucket_purge(bucket, key, false, err) && is_missing(bucket, key, err);
    struct error ignored;
    bucket_purge(bucket, key, false, &ignored);
    return false;
}

bool bucket_check(struct bucket *bucket, struct error *err) {
    return try_store(bucket, err) || error_prefix(err, "fleet.bucket");
}
