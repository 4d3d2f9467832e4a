/* driver SETTINGS: makes the calls of bucket.h and document.h for bucket.test.mjs. Each line of
 * input is {"call", ...}, and is answered by a line of {"result"} or {"error", "message"}. */
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "base/text.h"
#include "orchestrator/s3/bucket_check.h"
#include "orchestrator/s3/bucket_file.h"
#include "orchestrator/s3/bucket_list.h"
#include "orchestrator/s3/signed_document.h"

struct driver {
    struct document_store store;
    struct signed_document document; /* as last read or changed */
};

#define KEY json_text_or(order, "key", "")
#define BUCKET driver->store.bucket

static json_t *check(struct driver *driver, json_t *order, struct error *err) {
    (void)order;
    return bucket_check(BUCKET, err) ? json_pack("{sb}", "lock", bucket_has_lock(BUCKET)) : NULL;
}

static json_t *get(struct driver *driver, json_t *order, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = 64 * KIB};
    struct bucket_object object = {0};
    TEXT_SET(object.etag, json_text_at(order, "etag"));
    return bucket_get(BUCKET, KEY, &text, &object, err)
               ? json_pack("{ss ss}", "text", bytes_span(&text).data, "etag", object.etag)
               : NULL;
}

static json_t *put(struct driver *driver, json_t *order, struct error *err) {
    struct bucket_object object;
    return bucket_put(BUCKET, KEY, span_of(json_text_at(order, "text")),
                      json_text_at(order, "etag"), &object, err)
               ? json_string(object.etag)
               : NULL;
}

static json_t *put_file(struct driver *driver, json_t *order, struct error *err) {
    AUTO_FD int fd = open(json_text_or(order, "path", ""), O_RDONLY | O_CLOEXEC);
    if (json_bool_or(order, "encrypted", false))
        return bucket_put_encrypted(BUCKET, driver->store.key, KEY, fd, err);
    return bucket_put_file(BUCKET, KEY, fd, err);
}

static json_t *get_file(struct driver *driver, json_t *order, struct error *err) {
    AUTO_FD int fd = open(json_text_or(order, "path", ""), O_WRONLY | O_CLOEXEC);
    const json_t *stored = json_at(order, "stored");
    bool ok = json_bool_or(stored, "encrypted", false)
                  ? bucket_get_encrypted(BUCKET, driver->store.key, stored, fd, err)
                  : bucket_get_file(BUCKET, stored, fd, err);
    return ok ? json_true() : NULL;
}

static json_t *hold(struct driver *driver, json_t *order, struct error *err) {
    return bucket_hold(BUCKET, json_at(order, "stored"), json_bool_or(order, "held", true), err)
               ? json_true()
               : NULL;
}

static bool add_entry(void *entries, const struct bucket_entry *entry, struct error *err) {
    (void)err;
    json_array_append_new(entries,
                          json_pack("{ss ss sI sI}", "key", entry->key, "etag", entry->etag, "size",
                                    (json_int_t)entry->size, "ageMs", (json_int_t)entry->age_ms));
    return true;
}

static json_t *list(struct driver *driver, json_t *order, struct error *err) {
    json_auto_t *entries = json_array();
    return bucket_list(BUCKET, KEY, json_text_at(order, "after"), add_entry, entries, err)
               ? take_json(&entries)
               : NULL;
}

static json_t *purge(struct driver *driver, json_t *order, struct error *err) {
    return bucket_purge(BUCKET, KEY, json_bool_or(order, "olderOnly", false), err) ? json_true()
                                                                                   : NULL;
}

static json_t *read_document(struct driver *driver, json_t *order, struct error *err) {
    return signed_document_read(&driver->store, KEY, &driver->document, err)
               ? json_incref(driver->document.content)
               : NULL;
}

static bool count_up(void *name, json_t *content, struct error *err) {
    (void)err;
    json_put(content, name, json_integer(json_int_or(content, name, 0) + 1));
    return true;
}

static json_t *count(struct driver *driver, json_t *order, struct error *err) {
    AUTO_FREE char *name = memory_text(json_text_or(order, "name", "count"));
    return signed_document_change(&driver->store, KEY, count_up, name, &driver->document, err)
               ? json_incref(driver->document.content)
               : NULL;
}

static const struct {
    const char *name;
    json_t *(*run)(struct driver *driver, json_t *order, struct error *err);
} calls[] = {{"check", check},      {"get", get},           {"put", put},   {"putFile", put_file},
             {"getFile", get_file}, {"hold", hold},         {"list", list}, {"purge", purge},
             {"count", count},      {"read", read_document}};

static json_t *answer(struct driver *driver, json_t *order) {
    static const char *const kinds[ERR_SYSTEM + 1] = {
        [ERR_INVALID] = "invalid",     [ERR_DENIED] = "denied",
        [ERR_NOT_FOUND] = "not found", [ERR_CONFLICT] = "conflict",
        [ERR_TOO_LARGE] = "too large", [ERR_UNAVAILABLE] = "unavailable"};
    struct error err = {ERR_SYSTEM, "no such call"};
    json_t *result = NULL;
    for (size_t i = 0; i < COUNT(calls); i++)
        if (text_equals(calls[i].name, json_text_at(order, "call")))
            result = calls[i].run(driver, order, &err);
    return result
               ? json_pack("{so}", "result", result)
               : json_pack("{ss ss}", "error", kinds[err.kind] ?: "other", "message", err.message);
}

int main(int argc, char **argv) {
    static const struct mac_key zeros;
    static struct driver driver = {.store.key = &zeros};
    struct error err = {ERR_INVALID, "usage: driver SETTINGS"};
    json_auto_t *settings = argc == 2 ? json_read_document(span_of(argv[1]), &err) : NULL;
    if (!process_prepare() || !settings ||
        !(driver.store.bucket = bucket_new(json_text_or(settings, "bucket", ""),
                                           json_text_at(settings, "endpoint"), &err))) {
        fprintf(stderr, "%s\n", err.message);
        return 2;
    }
    for (char line[8192]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        json_auto_t *order = json_loads(line, 0, NULL);
        json_auto_t *reply = answer(&driver, order);
        AUTO_FREE char *text = json_compact(reply);
        puts(text);
    }
    return 0;
}
