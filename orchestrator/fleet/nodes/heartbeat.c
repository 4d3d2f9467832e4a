#include "orchestrator/fleet/nodes/heartbeat.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/version.h"
#include "orchestrator/s3/bucket_list.h"
#include "orchestrator/s3/signed_document.h"

#define FOLDER "nodes/"
#define WATCH_US 500000

int64_t heartbeat_lost_ms(const struct node *node) {
    return 1000 * node->settings->lost_seconds;
}

static char *key_of(const char *name) {
    return memory_format(FOLDER "%s.json", name);
}

static json_t *random_name(void) {
    char name[17];
    crypto_random_hex(name, sizeof name - 1);
    return json_string(name);
}

static bool name_is_taken(const struct node *node, const json_t *holder, struct error *err) {
    return error_set(err, ERR_CONFLICT,
                     "the node %s is running at %s; give this one another name, or stop that one",
                     node->name, json_text_or(holder, "address", ""));
}

static bool wait_for_silence(const struct node *node, const char *key, struct signed_document *held,
                             struct error *err) {
    int64_t revision = held->revision, until = clock_steady_ms() + heartbeat_lost_ms(node);
    log_info("the name %s is that of another data folder, last at %s; waiting %lld s to see that "
             "it has stopped",
             node->name, json_text_or(held->content, "address", ""),
             (long long)heartbeat_lost_ms(node) / 1000);
    while (clock_steady_ms() < until) {
        usleep(WATCH_US);
        if (!signed_document_read(&node->documents, key, held, err))
            return err->kind == ERR_NOT_FOUND;
        if (text_equals(json_text_at(held->content, "state"), "left"))
            break;
        if (held->revision != revision)
            return name_is_taken(node, held->content, err);
    }
    return true;
}

struct writing {
    const struct node *node;
    const json_t *record, *replaced;
};

static bool put_heartbeat(void *user, json_t *content, struct error *err) {
    const struct writing *writing = user;
    /* The last write of this folder's earlier process may have landed since it was read. */
    bool was_ours = writing->replaced &&
                    text_equals(json_text_at(content, "instance"), writing->node->instance);
    if (json_object_size(content) && !was_ours && !json_equal(content, writing->replaced) &&
        !json_equal(json_at(content, "run"), json_at(writing->record, "run")))
        return name_is_taken(writing->node, content, err);
    json_object_clear(content);
    json_object_update_new(content, json_deep_copy(writing->record));
    /* It has a fixed width, because a change of size makes every node read the record. */
    json_put(content, "auditBytes",
             json_sprintf("%015lld", (long long)writing->node->audit_sent_bytes));
    json_put(content, "beat", random_name());
    return true;
}

static bool write_heartbeat(struct writing writing, struct error *err) {
    AUTO_FREE char *key = key_of(writing.node->name);
    AUTO_DOCUMENT struct signed_document document = {0};
    return signed_document_change(&writing.node->documents, key, put_heartbeat, &writing, &document,
                                  err);
}

bool heartbeat_write(const struct node *node, const json_t *record, struct error *err) {
    return write_heartbeat((struct writing){node, record, NULL}, err);
}

static bool take_age(void *user, const struct bucket_entry *entry, struct error *err) {
    (void)err;
    *(int64_t *)user = entry->age_ms;
    return true;
}

json_t *heartbeat_claim(const struct node *node, const char *address, struct error *err) {
    AUTO_FREE char *key = key_of(node->name);
    AUTO_DOCUMENT struct signed_document held = {0};
    int64_t age_ms = INT64_MAX, beat_ms = heartbeat_lost_ms(node) / HEARTBEAT_PER_LOST;
    if (!bucket_list(node->bucket, key, NULL, take_age, &age_ms, err) ||
        (!signed_document_read(&node->documents, key, &held, err) && err->kind != ERR_NOT_FOUND))
        return NULL;
    bool is_ours = text_equals(json_text_at(held.content, "instance"), node->instance);
    bool has_left = text_equals(json_text_at(held.content, "state"), "left");
    if (held.content && !is_ours && !has_left && !wait_for_silence(node, key, &held, err))
        return NULL;
    json_auto_t *record =
        json_pack("{ss so ss* ss ss ss}", "instance", node->instance, "run", random_name(),
                  "replaces", json_text_at(held.content, is_ours ? "replaces" : "instance"),
                  "address", address, "version", VITRINE_VERSION, "state", "running");
    if (!write_heartbeat((struct writing){node, record, held.content}, err))
        return NULL;
    /* Other nodes may take this data folder for gone. It waits until their verdicts have lapsed,
     * or one of them could break a lease that it takes now. */
    if (!node->is_new && (!is_ours || has_left || age_ms >= heartbeat_lost_ms(node) - beat_ms))
        uv_sleep((unsigned)(HEARTBEAT_VERDICT_BEATS * beat_ms));
    return json_incref(record);
}

static bool add_entry(void *user, const struct bucket_entry *entry, struct error *err) {
    struct span rest = span_from(span_of(entry->key), strlen(FOLDER));
    char name[TEXT_NAME_SIZE];
    if (json_object_size(user) >= HEARTBEAT_MAX_NODES)
        return error_set(err, ERR_LIMIT,
                         "the bucket has over %d objects in " FOLDER "; remove some",
                         HEARTBEAT_MAX_NODES);
    if (span_copy(span_cut(&rest, '.'), name, sizeof name) && text_is_name(name) &&
        span_equals(rest, "json"))
        json_object_set_new(user, name,
                            json_pack("{so sI sI}", "etag", json_clean(entry->etag), "size",
                                      (json_int_t)entry->size, "ageMs", (json_int_t)entry->age_ms));
    return true;
}

json_t *heartbeat_read(const struct node *node, const json_t *known, struct error *err) {
    json_auto_t *beats = json_object();
    if (!bucket_list(node->bucket, FOLDER, NULL, add_entry, beats, err))
        return NULL;
    json_object_del(beats, node->name);
    const char *name;
    json_t *beat;
    json_object_foreach (beats, name, beat) {
        const json_t *before = json_object_get(known, name);
        if (json_equal(json_at(before, "size"), json_at(beat, "size")) &&
            !json_equal(json_at(before, "etag"), json_at(beat, "etag")))
            continue;
        AUTO_FREE char *key = key_of(name);
        AUTO_DOCUMENT struct signed_document document = {0};
        if (signed_document_read(&node->documents, key, &document, err))
            json_object_set(beat, "record", document.content);
        else if (err->kind == ERR_INVALID)
            json_put(beat, "problem", json_clean(err->message));
        else if (err->kind != ERR_NOT_FOUND)
            return NULL;
    }
    return json_incref(beats);
}

bool heartbeat_audit_bytes(const struct node *node, const char *name, json_t *by_instance,
                           struct error *err) {
    AUTO_FREE char *key = key_of(name);
    AUTO_DOCUMENT struct signed_document beat = {0};
    int64_t bytes;
    if (!signed_document_read(&node->documents, key, &beat, err))
        return err->kind == ERR_NOT_FOUND || err->kind == ERR_INVALID;
    if (text_to_number(json_span(json_at(beat.content, "auditBytes")), 0, INT64_MAX / 2, &bytes))
        json_object_set_new(by_instance, json_text_or(beat.content, "instance", ""),
                            json_integer(bytes));
    return true;
}

bool heartbeat_purge(const struct node *node, const char *name, bool older_only,
                     struct error *err) {
    AUTO_FREE char *key = key_of(name);
    return bucket_purge(node->bucket, key, older_only, err);
}
