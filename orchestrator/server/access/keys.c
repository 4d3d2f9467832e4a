#include "orchestrator/server/access/keys.h"

#include "base/memory.h"
#include "base/schema.h"
#include "orchestrator/server/access/config_editor.h"

#include <search.h>

struct keys {
    struct config_editor editor;
    struct subscribers subscribers;
    void *by_hash, *by_name; /* trees of the same principals, which hold one reference to each */
};

static int compare_hashes(const void *a, const void *b) {
    return strcmp(((const struct principal *)a)->hash.hex, ((const struct principal *)b)->hash.hex);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct principal *)a)->name, ((const struct principal *)b)->name);
}

struct principal *keys_find(const struct keys *keys, const char *text) {
    struct principal wanted = {.hash = crypto_digest(span_trim(span_of(text)))};
    struct principal **found = tfind(&wanted, &keys->by_hash, compare_hashes);
    return found ? *found : NULL;
}

struct principal *keys_find_by_name(const struct keys *keys, const char *name) {
    struct principal wanted;
    if (!span_copy(span_of(name), wanted.name, sizeof wanted.name))
        return NULL;
    struct principal **found = tfind(&wanted, &keys->by_name, compare_names);
    return found ? *found : NULL;
}

static void add(struct keys *keys, struct principal *principal) {
    if (!tsearch(principal, &keys->by_hash, compare_hashes) ||
        !tsearch(principal, &keys->by_name, compare_names))
        abort(); /* as memory_new does */
}

static void withdraw(struct keys *keys, struct principal *principal) {
    tdelete(principal, &keys->by_hash, compare_hashes);
    tdelete(principal, &keys->by_name, compare_names);
    principal->role = 0; /* for its open requests */
    principal_unref(principal);
}

/* Open requests hold a key's principal, so a key that stays valid keeps the same one. */
static void on_key_changed(void *user, const char *name) {
    struct keys *keys = user;
    const json_t *entry = config_key(keys->editor.store->content, name);
    const char *hash = json_text_at(entry, "revokedAt") ? NULL : json_text_at(entry, "hash");
    struct principal *known = keys_find_by_name(keys, name);
    if (known && text_equals(known->hash.hex, hash))
        return;
    if (known)
        withdraw(keys, known);
    if (hash)
        add(keys, principal_new(name, json_text_at(entry, "role"), json_at(entry, "identities"),
                                hash, json_text_at(entry, "issuer")));
}

static void on_key_revoked(void *user, const char *name, const char *by) {
    struct keys *keys = user;
    SUBSCRIBERS_EMIT(&keys->subscribers, key_events, on_revoked, name, by);
}

struct keys *keys_new(uv_loop_t *loop, struct config_store *store, struct audit_log *audit) {
    static const struct config_events events = {.on_key_changed = on_key_changed,
                                                .on_key_revoked = on_key_revoked};
    struct keys *keys = memory_new(sizeof *keys);
    const char *name;
    json_t *entry;
    keys->editor = (struct config_editor){loop, store, audit};
    json_object_foreach (json_at(store->content, "keys"), name, entry)
        on_key_changed(keys, name);
    subscribers_add(&store->subscribers, &events, keys);
    return keys;
}

void keys_subscribe(struct keys *keys, const struct key_events *events, void *user) {
    subscribers_add(&keys->subscribers, events, user);
}

struct key_text keys_make_temporary(struct keys *keys) {
    struct key_text key = key_text_generate();
    json_auto_t *identities = json_pack("[s]", CONFIG_DEFAULT_IDENTITY);
    add(keys, principal_new(CONFIG_TEMPORARY_KEY, "agent", identities,
                            crypto_digest(span_of(key.text)).hex, NULL));
    return key;
}

static int order_by_name(const json_t *a, const json_t *b, void *unused) {
    (void)unused;
    return strcmp(json_text_or(a, "name", ""), json_text_or(b, "name", ""));
}

json_t *keys_list(const struct keys *keys, const struct principal *asker, struct error *err) {
    if (!principal_check(asker, ROLE_ADMIN, NULL, err))
        return NULL;
    json_auto_t *sorted = json_sorted_values(json_at(keys->editor.store->content, "keys"), SIZE_MAX,
                                             order_by_name, NULL);
    json_t *list = json_array(), *key;
    size_t index;
    json_array_foreach (sorted, index, key)
        json_array_append_new(list, json_pack("{sO sO sO sO sO?}", "name", json_at(key, "name"),
                                              "role", json_at(key, "role"), "identities",
                                              json_at(key, "identities"), "createdAt",
                                              json_at(key, "createdAt"), "revokedAt",
                                              json_at(key, "revokedAt")));
    return list;
}

static bool check_options(json_t *options, struct error *err) {
    static const struct schema name = {.type = SCHEMA_TEXT, .check = schema_check_name};
    static const struct schema fields[] = {
        {.key = "name", .type = SCHEMA_TEXT, .required = true, .check = schema_check_name},
        {.key = "role", .type = SCHEMA_TEXT, .required = true, .choices = role_names},
        {.key = "identities", .type = SCHEMA_LIST, .item = &name, .max = 1000},
        {0},
    };
    if (!schema_check(&(struct schema){.type = SCHEMA_OBJECT, .fields = fields}, options, err))
        return false;
    if (text_equals(json_text_at(options, "name"), CONFIG_TEMPORARY_KEY))
        return error_set(err, ERR_CONFLICT, "that name is the server's own; choose another");
    if (text_equals(json_text_at(options, "role"), "admin") &&
        json_array_size(json_at(options, "identities")))
        return error_set(err, ERR_INVALID,
                         "an admin key could make itself any other; leave its identities out");
    return true;
}

/* The entry may follow the change, because the key is of no use until it has been handed out. */
void keys_create(struct keys *keys, struct principal *asker, json_t *options, result_fn *on_result,
                 void *user) {
    struct error err;
    if (!principal_check(asker, ROLE_ADMIN, NULL, &err) || !check_options(options, &err)) {
        callback_result(keys->editor.loop, on_result, user, NULL, &err);
        return;
    }
    struct key_text text = key_text_generate();
    const char *name = json_text_at(options, "name"), *role = json_text_at(options, "role");
    json_auto_t *identities = json_incref(json_at(options, "identities")) ?: json_array();
    struct audited_edit edit = {
        .edit = config_create_key,
        .change = {.by = asker->name,
                   .key = name,
                   .value = json_pack("{ss ss sO}", "hash", crypto_digest(span_of(text.text)).hex,
                                      "role", role, "identities", identities)},
        .audit_type = "key.create",
        .audit_fields =
            json_pack("{ss ss sO}", "name", name, "role", role, "identities", identities),
        .is_audited_after = true,
        .result = json_pack("{ss ss sO ss}", "name", name, "role", role, "identities", identities,
                            "key", text.text)};
    config_editor_submit(&keys->editor, &edit, on_result, user);
}

static bool check_revocable(const struct keys *keys, const char *name, struct error *err) {
    return !text_equals(name, CONFIG_ADMIN_KEY) ||
           error_set(err, ERR_CONFLICT, "to replace the first key, %s",
                     keys->editor.store->admin_key_advice);
}

/* This is the one act that stands even if it cannot be logged. */
void keys_revoke(struct keys *keys, struct principal *asker, const char *name, result_fn *on_result,
                 void *user) {
    struct error err;
    if (!principal_check(asker, ROLE_ADMIN, NULL, &err) || !check_revocable(keys, name, &err)) {
        callback_result(keys->editor.loop, on_result, user, NULL, &err);
        return;
    }
    struct audited_edit edit = {.edit = config_revoke_key,
                                .change = {.by = asker->name, .key = name},
                                .audit_type = "key.revoke",
                                .audit_fields = json_pack("{ss}", "name", name),
                                .is_audited_after = true,
                                .result = json_pack("{ss sb}", "name", name, "revoked", true)};
    config_editor_submit(&keys->editor, &edit, on_result, user);
}
