#include "orchestrator/fleet/nodes/heartbeat.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "base/version.h"
#include "identity/net/host.h"
#include "orchestrator/s3/signed_document.h"

#define FOLDER "nodes/"
#define WATCH_US 500000

int64_t heartbeat_lost_ms(const struct fleet *fleet) {
    return 1000 * json_int_or(fleet->server->settings, "fleet.lostSeconds", 0);
}

static char *key_of(const char *node) {
    return memory_format(FOLDER "%s.json", node);
}

static json_t *random_name(void) {
    char name[17];
    crypto_random_hex(name, sizeof name - 1);
    return json_string(name);
}

static json_t *own_address(const struct server *server, struct error *err) {
    const char *chosen = json_text_at(server->settings, "fleet.address");
    struct url url = url_split(span_of(chosen ?: json_text_at(server->settings, "listen")));
    struct host host;
    if (!host_parse(url.host, &host, err))
        return NULL;
    if (!text_equals(host.name, "0.0.0.0") && !text_equals(host.name, "::"))
        return json_string(host_format(&host, url_port(&url) ?: server->port).text);
    error_set(err, ERR_INVALID,
              "other nodes cannot reach this one at %s; set fleet.address (VITRINE_ADDRESS) to an "
              "IP address and port by which they can",
              host.name);
    return NULL;
}

static bool name_is_taken(const struct fleet *fleet, const json_t *holder, struct error *err) {
    return error_set(err, ERR_CONFLICT,
                     "the node %s is running at %s; give this one another name, or stop that one",
                     fleet->node, json_text_or(holder, "address", ""));
}

static bool wait_for_silence(const struct fleet *fleet, const char *key,
                             struct signed_document *held, struct error *err) {
    int64_t revision = held->revision, until = clock_steady_ms() + heartbeat_lost_ms(fleet);
    log_info("the name %s is that of another data folder, last at %s; waiting %lld s to see that "
             "it has stopped",
             fleet->node, json_text_or(held->content, "address", ""),
             (long long)heartbeat_lost_ms(fleet) / 1000);
    while (clock_steady_ms() < until) {
        usleep(WATCH_US);
        if (!signed_document_read(fleet, key, held, err))
            return err->kind == ERR_NOT_FOUND;
        if (text_equals(json_text_at(held->content, "state"), "left"))
            break;
        if (held->revision != revision)
            return name_is_taken(fleet, held->content, err);
    }
    return true;
}

struct writing {
    const struct fleet *fleet;
    const json_t *record, *replaced;
};

static bool put_sign(void *user, json_t *content, struct error *err) {
    const struct writing *writing = user;
    /* The last write of this folder's earlier process may have landed since it was read. */
    bool was_ours = writing->replaced &&
                    text_equals(json_text_at(content, "instance"), writing->fleet->instance);
    if (json_object_size(content) && !was_ours && !json_equal(content, writing->replaced) &&
        !json_equal(json_at(content, "run"), json_at(writing->record, "run")))
        return name_is_taken(writing->fleet, content, err);
    json_object_clear(content);
    json_object_update_new(content, json_deep_copy(writing->record));
    /* Of one width, as a change of size makes every node read it. */
    json_put(content, "auditBytes",
             json_sprintf("%015lld", (long long)writing->fleet->audit_sent_bytes));
    json_put(content, "beat", random_name());
    return true;
}

static bool write_sign(struct writing writing, struct error *err) {
    AUTO_FREE char *key = key_of(writing.fleet->node);
    AUTO_DOCUMENT struct signed_document document = {0};
    return signed_document_change(writing.fleet, key, put_sign, &writing, &document, err);
}

bool heartbeat_give(const struct fleet *fleet, const json_t *record, struct error *err) {
    return write_sign((struct writing){fleet, record, NULL}, err);
}

static bool note_age(void *user, const struct bucket_entry *entry, struct error *err) {
    (void)err;
    *(int64_t *)user = entry->age_ms;
    return true;
}

json_t *heartbeat_claim(const struct fleet *fleet, struct error *err) {
    AUTO_FREE char *key = key_of(fleet->node);
    AUTO_DOCUMENT struct signed_document held = {0};
    json_auto_t *address = own_address(fleet->server, err);
    int64_t age_ms = INT64_MAX, beat_ms = heartbeat_lost_ms(fleet) / HEARTBEAT_PER_LOST;
    if (!address || !bucket_list(fleet->bucket, key, NULL, note_age, &age_ms, err) ||
        (!signed_document_read(fleet, key, &held, err) && err->kind != ERR_NOT_FOUND))
        return NULL;
    bool is_ours = text_equals(json_text_at(held.content, "instance"), fleet->instance);
    bool has_left = text_equals(json_text_at(held.content, "state"), "left");
    if (held.content && !is_ours && !has_left && !wait_for_silence(fleet, key, &held, err))
        return NULL;
    json_auto_t *record =
        json_pack("{ss so ss* sO ss ss}", "instance", fleet->instance, "run", random_name(),
                  "replaces", json_text_at(held.content, is_ours ? "replaces" : "instance"),
                  "address", address, "version", VITRINE_VERSION, "state", "running");
    if (!write_sign((struct writing){fleet, record, held.content}, err))
        return NULL;
    /* Whoever took this folder for gone must have ceased to, before it takes a lease again. */
    if (!fleet->is_new && (!is_ours || has_left || age_ms >= heartbeat_lost_ms(fleet) - beat_ms))
        uv_sleep((unsigned)(HEARTBEAT_VERDICT_BEATS * beat_ms));
    return json_incref(record);
}

static bool note_entry(void *user, const struct bucket_entry *entry, struct error *err) {
    struct span rest = span_from(span_of(entry->key), strlen(FOLDER));
    char node[TEXT_NAME_SIZE];
    if (json_object_size(user) >= HEARTBEAT_MAX_NODES)
        return error_set(err, ERR_LIMIT,
                         "the bucket has over %d objects in " FOLDER "; remove some",
                         HEARTBEAT_MAX_NODES);
    if (span_copy(span_cut(&rest, '.'), node, sizeof node) && text_is_name(node) &&
        span_equals(rest, "json"))
        json_object_set_new(user, node,
                            json_pack("{so sI sI}", "etag", json_clean(entry->etag), "size",
                                      (json_int_t)entry->size, "ageMs", (json_int_t)entry->age_ms));
    return true;
}

json_t *heartbeat_read(const struct fleet *fleet, const json_t *known, struct error *err) {
    json_auto_t *signs = json_object();
    if (!bucket_list(fleet->bucket, FOLDER, NULL, note_entry, signs, err))
        return NULL;
    json_object_del(signs, fleet->node);
    const char *node;
    json_t *sign;
    json_object_foreach (signs, node, sign) {
        const json_t *before = json_object_get(known, node);
        if (json_equal(json_at(before, "size"), json_at(sign, "size")) &&
            !json_equal(json_at(before, "etag"), json_at(sign, "etag")))
            continue;
        AUTO_FREE char *key = key_of(node);
        AUTO_DOCUMENT struct signed_document document = {0};
        if (signed_document_read(fleet, key, &document, err))
            json_object_set(sign, "record", document.content);
        else if (err->kind == ERR_INVALID)
            json_put(sign, "problem", json_clean(err->message));
        else if (err->kind != ERR_NOT_FOUND)
            return NULL;
    }
    return json_incref(signs);
}

bool heartbeat_audit_bytes(const struct fleet *fleet, const char *node, json_t *by_instance,
                           struct error *err) {
    AUTO_FREE char *key = key_of(node);
    AUTO_DOCUMENT struct signed_document sign = {0};
    int64_t bytes;
    if (!signed_document_read(fleet, key, &sign, err))
        return err->kind == ERR_NOT_FOUND || err->kind == ERR_INVALID;
    if (text_to_number(json_span(json_at(sign.content, "auditBytes")), 0, INT64_MAX / 2, &bytes))
        json_object_set_new(by_instance, json_text_or(sign.content, "instance", ""),
                            json_integer(bytes));
    return true;
}

bool heartbeat_purge(const struct fleet *fleet, const char *node, bool older_only,
                     struct error *err) {
    AUTO_FREE char *key = key_of(node);
    return bucket_purge(fleet->bucket, key, older_only, err);
}
