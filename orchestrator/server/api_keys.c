#include "orchestrator/server/api_keys.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/server/audit.h"
#include "orchestrator/server/identities.h"
#include "orchestrator/server/keys.h"
#include "orchestrator/server/sessions.h"

/* A name is never used again, since sessions and logs say by it who acted. */
static void created(void *user, json_t *rows, const struct error *failure) {
    struct request *request = user;
    struct server *server = request->owner;
    json_t *row = json_array_get(rows, 0);
    struct error err;
    error_set(&err, ERR_CONFLICT, "there is, or was, a key named \"%s\"; choose another name",
              json_text_at(request->state, "name"));
    if (!row) {
        http_reply_error(request, failure ? failure : &err);
        return;
    }
    /* Nobody has the key yet, so it is of no use unless this is written. */
    if (!audit_write(server, key_name(request->key), "key.create",
                     json_pack("{sO sO sO}", "name", json_at(row, "name"), "role",
                               json_at(row, "role"), "identities", json_at(row, "identities")),
                     &err)) {
        http_reply_error(request, &err);
        return;
    }
    json_object_set(server->keys, json_text_at(row, "hash"), row);
    http_reply_json(request, 201, json_incref(request->state));
}

bool api_key_create(struct server *server, struct request *request, struct error *err) {
    static const struct shape name = {.type = SHAPE_TEXT, .check = shape_check_name};
    static const struct shape fields[] = {
        {.key = "name", .type = SHAPE_TEXT, .required = true, .check = shape_check_name},
        {.key = "role", .type = SHAPE_TEXT, .required = true, .choices = key_role_names},
        {.key = "identities", .type = SHAPE_LIST, .item = &name, .max = 1000},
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
    json_put(key, "key", json_string(text.text));
    catalog_run(server->catalog,
                "INSERT OR IGNORE INTO keys VALUES (?, ?, ?, ?, ?, NULL, ?) "
                "RETURNING hash, name, role, issuer, identities_json",
                json_pack("[ssOOss]", key_name(key), crypto_digest(span_of(text.text)).hex,
                          json_at(key, "role"), json_at(key, "identities"),
                          clock_format(clock_wall_ms()).text, key_name(request->key)),
                created, request);
    return true;
}

static void listed(void *user, json_t *rows, const struct error *failure) {
    if (failure)
        http_reply_error(user, failure);
    else
        http_reply_json(user, 200, json_incref(rows));
}

bool api_keys_list(struct server *server, struct request *request, struct error *err) {
    (void)err;
    catalog_run(
        server->catalog,
        "SELECT name, role, identities_json, created_at AS createdAt, revoked_at AS revokedAt "
        "FROM keys ORDER BY name",
        NULL, listed, request);
    return true;
}

static void revoked(void *user, json_t *rows, const struct error *failure) {
    struct request *request = user;
    struct server *server = request->owner;
    const char *hash = json_text_at(json_array_get(rows, 0), "hash"), *name = request->params[0];
    if (!hash) {
        http_reply_error(
            request, failure
                         ? failure
                         : &(struct error){ERR_NOT_FOUND,
                                           "there is no such key; `vitrine key list` shows them"});
        return;
    }
    json_object_set_new(json_object_get(server->keys, hash), "revoked",
                        json_true()); /* for its open requests */
    json_object_del(server->keys, hash);
    sessions_end_matching(server->sessions, "key", name, "keyRevoked", key_name(request->key));
    sessions_tell_all(server->sessions, json_pack("{ss ss}", "type", "keyRevoked", "key", name));
    struct error err; /* the one act that stands even if it cannot be logged */
    if (audit_write(server, key_name(request->key), "key.revoke", json_pack("{ss}", "name", name),
                    &err))
        http_reply_json(request, 200, json_pack("{ss sb}", "name", name, "revoked", true));
    else
        http_reply_error(request, &err);
}

bool api_key_revoke(struct server *server, struct request *request, struct error *err) {
    if (text_equals(request->params[0], "admin"))
        return error_set(err, ERR_CONFLICT,
                         "to replace the first key, delete " DATA_ADMIN_KEY
                         " in the data folder and restart the server");
    catalog_run(
        server->catalog,
        "UPDATE keys SET revoked_at = coalesce(revoked_at, ?) WHERE name = ? RETURNING hash",
        json_pack("[so]", clock_format(clock_wall_ms()).text, json_clean(request->params[0])),
        revoked, request);
    return true;
}
