#include "orchestrator/server/api/rest/api_keys.h"

#include "base/clock.h"
#include "base/text.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/fleet/config/config_sync.h"
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/access/keys.h"

/* Nobody has the key yet, so it is of no use unless this is written. */
static void hand_out(void *user, const struct error *failure) {
    struct request *request = user;
    const json_t *key = request->state;
    struct error err;
    if (!failure &&
        audit_write(request->owner, key_name(request->key), "key.create",
                    json_pack("{sO sO sO}", "name", json_at(key, "name"), "role",
                              json_at(key, "role"), "identities", json_at(key, "identities")),
                    &err))
        http_reply_json(request, 201, json_incref(request->state));
    else
        http_reply_error(request, failure ?: &err);
}

/* A name is never used again, since sessions and logs say by it who acted. */
static void created(void *user, json_t *rows, const struct error *failure) {
    struct request *request = user;
    struct server *server = request->owner;
    json_t *row = json_array_get(rows, 0);
    struct error err;
    if (row)
        json_object_set(server->keys, json_text_at(row, "hash"), row);
    else
        keys_name_taken(key_name(request->state), &err);
    hand_out(request, row ? NULL : failure ?: &err);
}

bool api_key_create(struct server *server, struct request *request, struct error *err) {
    static const struct schema name = {.type = SCHEMA_TEXT, .check = schema_check_name};
    static const struct schema fields[] = {
        {.key = "name", .type = SCHEMA_TEXT, .required = true, .check = schema_check_name},
        {.key = "role", .type = SCHEMA_TEXT, .required = true, .choices = key_role_names},
        {.key = "identities", .type = SCHEMA_LIST, .item = &name, .max = 1000},
        {0},
    };
    json_t *key = request->state = http_read_json(request, fields, err), *identity;
    size_t index;
    if (!key)
        return false;
    if (!json_object_get(key, "identities"))
        json_put(key, "identities", json_array());
    if (text_equals(key_name(key), KEY_TEMPORARY_NAME))
        return error_set(err, ERR_CONFLICT, "that name is the server's own; choose another");
    if (key_role(key) == ROLE_ADMIN && json_array_size(json_at(key, "identities")))
        return error_set(err, ERR_INVALID,
                         "an admin key could make itself any other; leave its identities out");
    json_array_foreach (json_at(key, "identities"), index, identity) {
        json_auto_t *policy = identities_policy(server, json_string_value(identity));
        if (!policy)
            return identities_not_found(json_string_value(identity), err);
    }
    struct key_text text = keys_generate();
    struct digest hash = crypto_digest(span_of(text.text));
    json_put(key, "key", json_string(text.text));
    if (server->fleet) {
        config_sync_change(server->fleet, shared_create_key,
                           json_pack("{ss ss ss sO sO}", "by", key_name(request->key), "name",
                                     key_name(key), "hash", hash.hex, "role", json_at(key, "role"),
                                     "identities", json_at(key, "identities")),
                           hand_out, request);
        return true;
    }
    catalog_run(server->catalog,
                "INSERT OR IGNORE INTO keys VALUES (?, ?, ?, ?, ?, NULL, ?) "
                "RETURNING hash, name, role, issuer, identities_json",
                json_pack("[ssOOss]", key_name(key), hash.hex, json_at(key, "role"),
                          json_at(key, "identities"), clock_format(clock_wall_ms()).text,
                          key_name(request->key)),
                created, request);
    return true;
}

static void listed(void *user, json_t *rows, const struct error *failure) {
    if (failure)
        http_reply_error(user, failure);
    else
        http_reply_json(user, 200, json_incref(rows));
}

static int by_name(const json_t *a, const json_t *b, void *unused) {
    (void)unused;
    return strcmp(key_name(a), key_name(b));
}

/* The admin key dates from the fleet's founding. */
static json_t *list_shared(const json_t *content) {
    json_auto_t *keys = json_pack("{s{ss ss s[] sO}}", "admin", "name", "admin", "role", "admin",
                                  "identities", "createdAt", json_at(content, "createdAt"));
    json_object_update(keys, json_at(content, "keys"));
    json_auto_t *sorted = json_sorted_values(keys, SIZE_MAX, by_name, NULL);
    json_t *list = json_array(), *key;
    size_t index;
    json_array_foreach (sorted, index, key)
        json_array_append_new(list, json_pack("{ss sO sO sO sO?}", "name", key_name(key), "role",
                                              json_at(key, "role"), "identities",
                                              json_at(key, "identities"), "createdAt",
                                              json_at(key, "createdAt"), "revokedAt",
                                              json_at(key, "revokedAt")));
    return list;
}

bool api_keys_list(struct server *server, struct request *request, struct error *err) {
    (void)err;
    if (server->fleet) {
        http_reply_json(request, 200, list_shared(config_sync_content(server->fleet)));
        return true;
    }
    catalog_run(
        server->catalog,
        "SELECT name, role, identities_json, created_at AS createdAt, revoked_at AS revokedAt "
        "FROM keys ORDER BY name",
        NULL, listed, request);
    return true;
}

/* The one act that stands even if it cannot be logged. */
static void confirm_revoked(void *user, const struct error *failure) {
    struct request *request = user;
    const char *name = request->params[0];
    struct error err;
    if (!failure && audit_write(request->owner, key_name(request->key), "key.revoke",
                                json_pack("{ss}", "name", name), &err))
        http_reply_json(request, 200, json_pack("{ss sb}", "name", name, "revoked", true));
    else
        http_reply_error(request, failure ?: &err);
}

static void revoked(void *user, json_t *rows, const struct error *failure) {
    struct request *request = user;
    const char *hash = json_text_at(json_array_get(rows, 0), "hash");
    struct error err;
    if (hash) {
        keys_withdraw(request->owner, hash);
        keys_end_sessions(request->owner, request->params[0], key_name(request->key));
    } else {
        keys_not_found(&err);
    }
    confirm_revoked(request, hash ? NULL : failure ?: &err);
}

bool api_key_revoke(struct server *server, struct request *request, struct error *err) {
    if (text_equals(request->params[0], "admin"))
        return error_set(
            err, ERR_CONFLICT, "to replace the first key, %s",
            server->fleet ? "change " DATA_ADMIN_KEY " in fleet.secrets and restart every node"
                          : "delete " DATA_ADMIN_KEY " in the data folder and restart the server");
    if (server->fleet) {
        config_sync_change(server->fleet, shared_revoke_key,
                           json_pack("{ss so}", "by", key_name(request->key), "name",
                                     json_clean(request->params[0])),
                           confirm_revoked, request);
        return true;
    }
    catalog_run(
        server->catalog,
        "UPDATE keys SET revoked_at = coalesce(revoked_at, ?) WHERE name = ? RETURNING hash",
        json_pack("[so]", clock_format(clock_wall_ms()).text, json_clean(request->params[0])),
        revoked, request);
    return true;
}
