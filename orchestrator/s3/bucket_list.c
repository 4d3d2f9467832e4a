#include "orchestrator/s3/bucket_list.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/s3/s3.h"

static bool is_true(const json_t *element, const char *name) {
    return text_equals(json_text_at(element, name), "true");
}

static bool bad_listing(struct error *err) {
    return error_set(err, ERR_UNAVAILABLE,
                     "the store's listing is not what S3 defines; check fleet.endpoint");
}

/* The item's key without the bucket's prefix. NULL if it is not below `wanted`. */
static const char *key_of(const struct bucket *bucket, const json_t *item, const char *wanted) {
    const char *key = json_text_at(item, "Key");
    return text_starts(key, wanted) ? key + strlen(bucket->place.prefix) : NULL;
}

/* Consoles make these, and some stores list them for what they keep as folders. */
static bool is_folder(const char *key) {
    return !*key || text_ends(key, "/");
}

static bool visit_page(const struct bucket *bucket, const struct s3_reply *page, const char *wanted,
                       bool (*visit)(void *user, const struct bucket_entry *, struct error *),
                       void *user, struct error *err) {
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(page->xml, S3_XML_ITEMS), i, item) {
        if (!s3_xml_is(item, "Contents"))
            continue;
        struct bucket_entry entry = {.key = key_of(bucket, item, wanted),
                                     .etag = json_text_or(item, "ETag", "")};
        int64_t written_ms = clock_parse(json_text_or(item, "LastModified", ""));
        if (!entry.key || written_ms < 0 ||
            !text_to_number(span_of(json_text_at(item, "Size")), 0, INT64_MAX, &entry.size))
            return bad_listing(err);
        entry.age_ms = page->date_ms > written_ms ? page->date_ms - written_ms : 0;
        if (!is_folder(entry.key) && !visit(user, &entry, err))
            return false;
    }
    return true;
}

bool bucket_list(struct bucket *bucket, const char *prefix, const char *after,
                 bool (*visit)(void *user, const struct bucket_entry *entry, struct error *err),
                 void *user, struct error *err) {
    AUTO_FREE char *wanted = memory_format("%s%s", bucket->place.prefix, prefix);
    AUTO_FREE char *start =
        after && *after ? memory_format("%s%s", bucket->place.prefix, after) : NULL;
    AUTO_FREE char *token = NULL;
    for (;;) {
        struct s3_request request = {.method = "GET",
                                     .query = {{"continuation-token", token},
                                               {"list-type", "2"},
                                               {"prefix", wanted},
                                               {"start-after", token ? NULL : start}},
                                     .permission = "s3:ListBucket",
                                     .answer = "ListBucketResult"};
        AUTO_REPLY struct s3_reply page = {0};
        if (!s3_send(bucket, &request, &page, err) ||
            !visit_page(bucket, &page, wanted, visit, user, err))
            return false;
        if (!is_true(page.xml, "IsTruncated"))
            return true;
        const char *next = json_text_or(page.xml, "NextContinuationToken", "");
        if (!*next || text_equals(next, token))
            return bad_listing(err);
        free(token);
        token = memory_text(next);
    }
}

struct purge {
    struct bucket *bucket;
    const char *wanted;
};

static const char *marker_of(const json_t *page, const char *name) {
    const char *marker = json_text_or(page, name, "");
    return *marker ? marker : NULL;
}

/* The page that follows `before`, or with NULL the first. */
static json_t *list_versions(const struct purge *purge, const json_t *before, struct error *err) {
    const char *key = marker_of(before, "NextKeyMarker");
    const char *version = marker_of(before, "NextVersionIdMarker");
    struct s3_request request = {.method = "GET",
                                 .query = {{"key-marker", key},
                                           {"prefix", purge->wanted},
                                           {"version-id-marker", version},
                                           {"versions", ""}},
                                 .permission = "s3:ListBucketVersions",
                                 .answer = "ListVersionsResult"};
    AUTO_REPLY struct s3_reply page = {0};
    if (!s3_send(purge->bucket, &request, &page, err))
        return NULL;
    const char *next = marker_of(page.xml, "NextKeyMarker");
    bool repeats =
        text_equals(next, key) &&
        text_equals(json_text_or(page.xml, "NextVersionIdMarker", ""), version ? version : "");
    if (is_true(page.xml, "IsTruncated") && (!next || repeats)) {
        bad_listing(err);
        return NULL;
    }
    return take_json(&page.xml);
}

static bool remove_version(const struct purge *purge, const char *key, const char *version,
                           struct error *err) {
    struct s3_request request = {
        .method = "DELETE",
        .key = key,
        .query = {{"versionId", version}},
        .permission = "s3:DeleteObjectVersion, unless it is under a legal hold or retention"};
    AUTO_REPLY struct s3_reply reply = {0};
    return s3_send(purge->bucket, &request, &reply, err) || err->kind == ERR_NOT_FOUND;
}

static bool remove_from_page(const struct purge *purge, const json_t *page, bool current,
                             struct error *err) {
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(page, S3_XML_ITEMS), i, item) {
        if (!s3_xml_is(item, "Version") && !s3_xml_is(item, "DeleteMarker"))
            continue;
        const char *key = key_of(purge->bucket, item, purge->wanted);
        const char *version = marker_of(item, "VersionId");
        if (!key || !json_text_at(item, "IsLatest"))
            return bad_listing(err);
        if (is_true(item, "IsLatest") == current && !is_folder(key) &&
            !remove_version(purge, key, version ? version : "null", err))
            return false;
    }
    return true;
}

/* Each page is asked for while the version that it starts from is still there. */
static bool remove_from_pages(const struct purge *purge, json_t *first, bool current,
                              struct error *err) {
    json_auto_t *page = json_incref(first);
    while (page) {
        json_auto_t *next = NULL;
        if ((is_true(page, "IsTruncated") && !(next = list_versions(purge, page, err))) ||
            !remove_from_page(purge, page, current, err))
            return false;
        json_decref(page);
        page = take_json(&next);
    }
    return true;
}

/* Older versions go first, so that a purge which stops halfway brings none of them back. */
bool bucket_purge(struct bucket *bucket, const char *prefix, bool older_only, struct error *err) {
    if (!*prefix)
        return error_set(err, ERR_INVALID, "a purge needs a prefix");
    AUTO_FREE char *wanted = memory_format("%s%s", bucket->place.prefix, prefix);
    struct purge purge = {bucket, wanted};
    json_auto_t *first = list_versions(&purge, NULL, err);
    if (!first || !remove_from_pages(&purge, first, false, err))
        return false;
    if (older_only)
        return true;
    if (is_true(first, "IsTruncated")) {
        json_decref(first);
        first = list_versions(&purge, NULL, err);
    }
    return first && remove_from_pages(&purge, first, true, err);
}
