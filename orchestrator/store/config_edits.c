#include "orchestrator/store/config_edits.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "identity/net/proxy.h"
#include "identity/policy/extension_rules.h"
#include "identity/policy/policy.h"

/* A sign-out is kept this long past its end, for a node with a late clock. */
#define SKEW_MS 3600000

static json_t *now(void) {
    return json_string(clock_format(clock_wall_ms()).text);
}

/* Names may have dots, so a path would not find them. */
static json_t *find(const json_t *content, const char *table, const char *name) {
    return json_object_get(json_object_get(content, table), name);
}

json_t *config_key(const json_t *content, const char *name) {
    return find(content, "keys", name);
}

json_t *config_identity(const json_t *content, const char *name) {
    return find(content, "identities", name);
}

json_t *config_sign_outs(const json_t *content, const char *key) {
    return find(content, "signOuts", key);
}

int64_t config_generation(const json_t *content, const char *identity) {
    return json_int_or(find(content, "deleted", identity), "times", 0);
}

json_t *config_find_extension(const json_t *extensions, const char *name) {
    size_t index;
    json_t *record;
    json_array_foreach (extensions, index, record)
        if (text_equals(json_text_at(record, "name"), name))
            return record;
    return NULL;
}

bool config_no_such_identity(const char *name, struct error *err) {
    return error_set(
        err, ERR_NOT_FOUND,
        "there is no identity \"%.80s\"; check its name, or apply a policy with that name", name);
}

json_t *config_new(const char *created_at) {
    return json_pack("{ss* s{} s{} s{} si s{}}", "createdAt", created_at, "keys", "identities",
                     "deleted", "endings", 0, "signOuts");
}

static void copy_entry(json_t *to, const json_t *from, const char *table, const char *name) {
    const json_t *entry = find(from, table, name);
    if (entry)
        json_object_set_new(json_object_get(to, table), name, json_deep_copy(entry));
}

json_t *config_excerpt(const json_t *content, const struct config_change *change) {
    json_t *excerpt = config_new(NULL), *name;
    size_t index;
    copy_entry(excerpt, content, "keys", change->by);
    copy_entry(excerpt, content, "keys", change->key);
    copy_entry(excerpt, content, "signOuts", change->key);
    copy_entry(excerpt, content, "identities", change->identity);
    /* A new key needs its identities to exist, whatever they hold. */
    json_array_foreach (json_object_get(change->value, "identities"), index, name)
        if (config_identity(content, json_string_value(name)))
            json_object_set_new(json_at(excerpt, "identities"), json_string_value(name),
                                json_object());
    return excerpt;
}

static char *copy_text(const char *text) {
    return text ? memory_text(text) : NULL;
}

struct config_change *config_change_copy(const struct config_change *change) {
    struct config_change *copy = memory_new(sizeof *copy);
    *copy = (struct config_change){.by = copy_text(change->by),
                                   .key = copy_text(change->key),
                                   .identity = copy_text(change->identity),
                                   .name = copy_text(change->name),
                                   .value = json_deep_copy(change->value)};
    return copy;
}

void config_change_free(struct config_change *change) {
    if (!change)
        return;
    free((char *)change->by);
    free((char *)change->key);
    free((char *)change->identity);
    free((char *)change->name);
    json_decref(change->value);
    free(change);
}

bool config_edit(json_t *content, config_edit_fn *edit, const struct config_change *change,
                 struct error *err) {
    if (json_text_at(config_key(content, change->by), "revokedAt"))
        return error_set(err, ERR_UNAUTHORIZED, "the API key has been revoked; use another");
    return edit(content, change, err);
}

static json_t *count_ending(json_t *content) {
    json_int_t ending = json_int_or(content, "endings", 0) + 1;
    json_put(content, "endings", json_integer(ending));
    return json_integer(ending);
}

static bool is_default(const char *identity) {
    return text_equals(identity, CONFIG_DEFAULT_IDENTITY);
}

/* A name is never used again, because sessions and logs say by it who acted. */
bool config_create_key(json_t *content, const struct config_change *change, struct error *err) {
    json_t *identities = json_at(change->value, "identities"), *each;
    size_t index;
    json_array_foreach (identities, index, each) {
        const char *identity = json_string_value(each);
        if (!is_default(identity) && !config_identity(content, identity))
            return config_no_such_identity(identity, err);
    }
    if (text_equals(change->key, CONFIG_ADMIN_KEY) || config_key(content, change->key))
        return error_set(err, ERR_CONFLICT,
                         "there is, or was, a key named \"%s\"; choose another name", change->key);
    json_object_set_new(json_at(content, "keys"), change->key,
                        json_pack("{ss sO sO sO ss so}", "name", change->key, "hash",
                                  json_at(change->value, "hash"), "role",
                                  json_at(change->value, "role"), "identities", identities,
                                  "issuer", change->by, "createdAt", now()));
    return true;
}

bool config_revoke_key(json_t *content, const struct config_change *change, struct error *err) {
    json_t *key = config_key(content, change->key);
    if (!key)
        return error_set(err, ERR_NOT_FOUND,
                         "there is no such key; check its name in the list of keys");
    if (!json_text_at(key, "revokedAt"))
        json_object_update_new(key, json_pack("{so ss so}", "revokedAt", now(), "revokedBy",
                                              change->by, "ending", count_ending(content)));
    json_object_del(json_at(content, "signOuts"), change->key);
    return true;
}

static json_t *find_or_add_identity(json_t *content, const char *name) {
    if (!config_identity(content, name))
        json_object_set_new(json_at(content, "identities"), name, json_object());
    json_t *identity = config_identity(content, name);
    if (!json_at(identity, "secrets"))
        json_put(identity, "secrets", json_object());
    return identity;
}

/* The built-in identity exists without an entry, and gets one when it needs one. */
static json_t *require_identity(json_t *content, const char *name, struct error *err) {
    if (is_default(name) || config_identity(content, name))
        return find_or_add_identity(content, name);
    config_no_such_identity(name, err);
    return NULL;
}

/* The credentials that the last policy had inline go when it goes. */
static void drop_inline_secrets(json_t *secrets, const struct policy *policy) {
    const char *name;
    json_t *box;
    void *next;
    json_object_foreach_safe (secrets, next, name, box)
        if (text_starts(name, PROXY_SECRET_PREFIX) && !policy_uses_secret(policy, name))
            json_object_del(secrets, name);
}

bool config_apply_policy(json_t *content, const struct config_change *change, struct error *err) {
    json_t *identity = find_or_add_identity(content, change->identity);
    json_t *document = json_at(change->value, "policy");
    AUTO_POLICY const struct policy *policy = policy_new(document);
    if (!extension_rules_check(policy, json_at(identity, "extensions"), err))
        return error_prefix(err, CONFIG_POLICY_MISFIT);
    drop_inline_secrets(json_at(identity, "secrets"), policy);
    json_object_update(json_at(identity, "secrets"), json_at(change->value, "secrets"));
    json_object_set(identity, "policy", document);
    json_put(identity, "applied", json_pack("{ss so}", "key", change->by, "time", now()));
    return true;
}

bool config_delete_identity(json_t *content, const struct config_change *change,
                            struct error *err) {
    const char *name = change->identity;
    bool has_policy = json_at(config_identity(content, name), "policy") != NULL;
    if (!has_policy && is_default(name))
        return error_set(err, ERR_CONFLICT,
                         "the default identity is built in; to close it, apply a policy "
                         "named \"default\" that allows nothing");
    if (!has_policy)
        return config_no_such_identity(name, err);
    json_object_del(json_at(content, "identities"), name);
    json_int_t times = config_generation(content, name) + 1;
    json_object_set_new(
        json_at(content, "deleted"), name,
        json_pack("{sI ss so}", "times", times, "by", change->by, "ending", count_ending(content)));
    return true;
}

/* The count tells a node of a pause that was lifted again before it looked. */
bool config_pause_identity(json_t *content, const struct config_change *change, struct error *err) {
    json_t *identity = require_identity(content, change->identity, err);
    if (identity)
        json_put(identity, "pause",
                 json_pack("{sI ss so sO*}", "count",
                           (json_int_t)json_int_or(identity, "pause.count", 0) + 1, "key",
                           change->by, "time", now(), "reason", change->value));
    return identity != NULL;
}

bool config_resume_identity(json_t *content, const struct config_change *change,
                            struct error *err) {
    json_t *identity = require_identity(content, change->identity, err);
    if (identity)
        json_put(identity, "pause",
                 json_pack("{sI}", "count", (json_int_t)json_int_or(identity, "pause.count", 0)));
    return identity != NULL;
}

bool config_set_secret(json_t *content, const struct config_change *change, struct error *err) {
    json_t *secrets = json_at(require_identity(content, change->identity, err), "secrets");
    if (!secrets)
        return false;
    if (json_object_size(secrets) >= POLICY_MAX_SECRETS && !json_object_get(secrets, change->name))
        return error_set(err, ERR_CONFLICT, "the identity has %d secrets already; delete one",
                         POLICY_MAX_SECRETS);
    json_object_set(secrets, change->name, change->value);
    return true;
}

bool config_delete_secret(json_t *content, const struct config_change *change, struct error *err) {
    json_t *secrets = json_at(config_identity(content, change->identity), "secrets");
    return json_object_del(secrets, change->name) == 0 ||
           error_set(err, ERR_NOT_FOUND,
                     "there is no such secret; check its name in the list of secrets");
}

static json_t *extensions_without(const json_t *identity, const char *name) {
    json_t *others = json_array(), *record;
    size_t index;
    json_array_foreach (json_at(identity, "extensions"), index, record)
        if (!text_equals(json_text_at(record, "name"), name))
            json_array_append(others, record);
    return others;
}

static bool add_extension(json_t *content, const struct config_change *change, struct error *err) {
    json_t *identity = require_identity(content, change->identity, err);
    if (!identity)
        return false;
    json_t *records = extensions_without(identity, change->name);
    json_array_append(records, change->value);
    json_put(identity, "extensions", records);
    if (json_array_size(records) > EXTENSION_MAX_COUNT)
        return error_set(err, ERR_CONFLICT, "the identity has %d extensions already; remove one",
                         EXTENSION_MAX_COUNT);
    json_auto_t *document = json_deep_copy(json_at(identity, "policy")) ?: policy_default();
    AUTO_POLICY const struct policy *policy = policy_parse(document, err);
    return policy && extension_rules_check(policy, records, err);
}

bool config_install_extension(json_t *content, const struct config_change *change,
                              struct error *err) {
    return add_extension(content, change, err) || error_prefix(err, CONFIG_EXTENSION_REFUSED);
}

bool config_remove_extension(json_t *content, const struct config_change *change,
                             struct error *err) {
    json_t *identity = config_identity(content, change->identity);
    if (!config_find_extension(json_at(identity, "extensions"), change->name))
        return error_set(err, ERR_NOT_FOUND,
                         "there is no such extension; check its name in the list of extensions");
    json_put(identity, "extensions", extensions_without(identity, change->name));
    if (!json_array_size(json_at(identity, "extensions")))
        json_object_del(identity, "extensions");
    return true;
}

/* Drops the sign-outs that the floor covers, and returns the earliest end among the rest. */
static int64_t drop_covered(json_t *ids, int64_t floor_ms) {
    int64_t earliest_ms = INT64_MAX;
    const char *id;
    json_t *until;
    void *next;
    json_object_foreach_safe (ids, next, id, until) {
        if (json_integer_value(until) <= floor_ms)
            json_object_del(ids, id);
        else if (json_integer_value(until) < earliest_ms)
            earliest_ms = json_integer_value(until);
    }
    return earliest_ms;
}

/* Past the limit the floor rises, which ends the key's oldest sign-ins and revives none. */
bool config_sign_out(json_t *content, const struct config_change *change, struct error *err) {
    (void)err;
    if (!config_sign_outs(content, change->key))
        json_object_set_new(json_at(content, "signOuts"), change->key,
                            json_pack("{s{} si}", "ids", "floorMs", 0));
    json_t *own = config_sign_outs(content, change->key), *ids = json_at(own, "ids");
    json_object_set(ids, change->name, change->value);
    int64_t earliest_ms = drop_covered(ids, clock_wall_ms() - SKEW_MS);
    if (json_object_size(ids) <= CONFIG_SIGN_OUTS_PER_KEY)
        return true;
    if (earliest_ms > json_int_or(own, "floorMs", 0))
        json_put(own, "floorMs", json_integer(earliest_ms));
    drop_covered(ids, earliest_ms);
    return true;
}

bool config_is_signed_out(const json_t *content, const char *key, const char *id,
                          int64_t until_ms) {
    const json_t *own = config_sign_outs(content, key);
    return until_ms <= json_int_or(own, "floorMs", 0) || json_object_get(json_at(own, "ids"), id);
}
