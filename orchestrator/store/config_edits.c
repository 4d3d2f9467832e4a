#include "orchestrator/store/config_edits.h"

#include "base/clock.h"
#include "base/text.h"
#include "identity/policy/extension_rules.h"
#include "identity/policy/policy.h"
#include "orchestrator/server/access/extension_store.h"
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/access/keys.h"

#define FORMAT 1
/* A sign-out is kept this long past its end, for a node with a late clock. */
#define SKEW_MS 3600000

static json_t *now(void) {
    return json_string(clock_format(clock_wall_ms()).text);
}

void shared_found(json_t *content, const char *signing_key) {
    json_object_update_new(content, json_pack("{si so ss s{} s{} s{} s{} si s{}}", "formatVersion",
                                              FORMAT, "createdAt", now(), "signingKey", signing_key,
                                              "keys", "identities", "packages", "deleted",
                                              "endings", 0, "signOuts"));
}

bool shared_check_format(const json_t *content, struct error *err) {
    if (!json_object_size(content))
        return error_set(err, ERR_CONFLICT,
                         SHARED_KEY ", with the fleet's keys and identities, is gone from the "
                                    "bucket; restore it");
    return json_int_or(content, "formatVersion", 0) == FORMAT ||
           error_set(err, ERR_CONFLICT,
                     SHARED_KEY " in the bucket is from a newer Vitrine; upgrade this node");
}

/* The entry of `table` that the change names in `field`. Names may have dots, so no path will do.
 */
static json_t *named(const json_t *content, const char *table, const json_t *change,
                     const char *field) {
    return json_object_get(json_object_get(content, table), json_text_or(change, field, ""));
}

static void drop_unused_packages(json_t *content) {
    json_t *used = json_object(), *identity, *record;
    const char *name;
    size_t index;
    json_object_foreach (json_at(content, "identities"), name, identity)
        json_array_foreach (json_at(identity, "extensions"), index, record)
            json_object_set(used, json_text_at(record, "sha256"),
                            named(content, "packages", record, "sha256"));
    json_put(content, "packages", used);
}

bool shared_edit(json_t *content, shared_edit_fn *edit, const json_t *change, struct error *err) {
    if (json_text_at(named(content, "keys", change, "by"), "revokedAt"))
        return error_set(err, ERR_UNAUTHORIZED, "the API key has been revoked; use another");
    if (!edit(content, change, err))
        return false;
    drop_unused_packages(content);
    return true;
}

static json_t *count_ending(json_t *content) {
    json_int_t ending = json_int_or(content, "endings", 0) + 1;
    json_put(content, "endings", json_integer(ending));
    return json_integer(ending);
}

bool shared_create_key(json_t *content, const json_t *change, struct error *err) {
    const char *name = key_name(change);
    size_t index;
    json_t *identity;
    if (keys_is_own_name(name) || named(content, "keys", change, "name"))
        return keys_name_taken(name, err);
    json_array_foreach (json_at(change, "identities"), index, identity)
        if (!text_equals(json_string_value(identity), "default") &&
            !json_object_get(json_at(content, "identities"), json_string_value(identity)))
            return identities_not_found(json_string_value(identity), err);
    json_object_set_new(json_at(content, "keys"), name,
                        json_pack("{ss sO sO sO sO so}", "name", name, "hash",
                                  json_at(change, "hash"), "role", json_at(change, "role"),
                                  "identities", json_at(change, "identities"), "issuer",
                                  json_at(change, "by"), "createdAt", now()));
    return true;
}

bool shared_revoke_key(json_t *content, const json_t *change, struct error *err) {
    json_t *key = named(content, "keys", change, "name");
    if (!key)
        return keys_not_found(err);
    if (!json_text_at(key, "revokedAt"))
        json_object_update_new(key,
                               json_pack("{so sO so}", "revokedAt", now(), "revokedBy",
                                         json_at(change, "by"), "ending", count_ending(content)));
    json_object_del(json_at(content, "signOuts"), key_name(key));
    return true;
}

/* Only a policy makes an identity, but for the built-in one. */
static json_t *find_identity(json_t *content, const json_t *change, struct error *err) {
    const char *name = json_text_or(change, "identity", "");
    if (!named(content, "identities", change, "identity") &&
        (json_at(change, "policy") || text_equals(name, "default")))
        json_object_set_new(json_at(content, "identities"), name, json_pack("{s{}}", "secrets"));
    json_t *identity = named(content, "identities", change, "identity");
    if (!identity)
        identities_not_found(name, err);
    return identity;
}

bool shared_store_identity(json_t *content, const json_t *change, struct error *err) {
    json_t *identity = find_identity(content, change, err), *policy = json_at(change, "policy");
    json_t *secrets = json_at(identity, "secrets"), *box;
    size_t before = json_object_size(secrets);
    const char *name;
    if (!identity)
        return false;
    json_object_foreach (json_at(change, "secrets"), name, box) {
        if (json_is_null(box))
            json_object_del(secrets, name);
        else
            json_object_set(secrets, name, box);
    }
    if (!policy)
        return json_object_size(secrets) <= before || before < POLICY_MAX_SECRETS ||
               identities_too_many_secrets(err);
    json_object_set(identity, "policy", policy);
    json_object_set(identity, "applied", json_at(change, "applied"));
    return extension_rules_check(policy, json_at(identity, "extensions"), err) ||
           error_prefix(err, "the policy does not fit the identity's extensions");
}

bool shared_delete_identity(json_t *content, const json_t *change, struct error *err) {
    const char *name = json_text_or(change, "identity", "");
    if (json_object_del(json_at(content, "identities"), name) < 0)
        return identities_not_found(name, err);
    json_int_t times = json_int_or(named(content, "deleted", change, "identity"), "times", 0) + 1;
    json_object_set_new(json_at(content, "deleted"), name,
                        json_pack("{sI sO so}", "times", times, "by", json_at(change, "by"),
                                  "ending", count_ending(content)));
    return true;
}

bool shared_set_extension(json_t *content, const json_t *change, struct error *err) {
    json_t *identity = find_identity(content, change, err), *record = json_at(change, "record");
    if (!identity)
        return false;
    json_auto_t *policy = json_incref(json_at(identity, "policy")) ?: policy_default();
    json_auto_t *records =
        extension_store_with(json_at(identity, "extensions"), json_text_at(change, "name"), record);
    if (record && !extension_store_check_fit(policy, records, err))
        return false;
    if (record)
        json_object_set(json_at(content, "packages"), json_text_at(record, "sha256"),
                        json_at(change, "package"));
    if (json_array_size(records))
        json_object_set(identity, "extensions", records);
    else
        json_object_del(identity, "extensions");
    return true;
}

/* Drops the sign-outs that the floor covers, and returns the earliest end among the rest. */
static int64_t thin_out(json_t *ids, int64_t floor_ms) {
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
bool shared_sign_out(json_t *content, const json_t *change, struct error *err) {
    (void)err;
    if (!named(content, "signOuts", change, "key"))
        json_object_set_new(json_at(content, "signOuts"), json_text_at(change, "key"),
                            json_pack("{s{} si}", "ids", "floorMs", 0));
    json_t *own = named(content, "signOuts", change, "key"), *ids = json_at(own, "ids");
    json_object_set(ids, json_text_at(change, "id"), json_at(change, "untilMs"));
    int64_t earliest_ms = thin_out(ids, clock_wall_ms() - SKEW_MS);
    if (json_object_size(ids) <= SHARED_SIGN_OUTS_PER_KEY)
        return true;
    if (earliest_ms > json_int_or(own, "floorMs", 0))
        json_put(own, "floorMs", json_integer(earliest_ms));
    thin_out(ids, earliest_ms);
    return true;
}
