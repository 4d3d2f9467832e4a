#include "orchestrator/server/access/identities.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/redact.h"
#include "base/text.h"
#include "identity/net/proxy.h"
#include "identity/policy/extension_rules.h"
#include "identity/policy/policy.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/fleet/config/config_sync.h"
#include "orchestrator/server/access/extension_store.h"
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/access/secret_store.h"
#include "orchestrator/server/access/turns.h"
#include "orchestrator/server/sessions/pool.h"
#include "orchestrator/server/sessions/profiles.h"
#include "orchestrator/server/sessions/sessions.h"

/* The row of the built-in default has no policy, and may have secrets. */
static void take_row(struct server *server, const json_t *row) {
    json_object_set(server->secrets, json_text_at(row, "name"), json_object_get(row, "secrets"));
    json_object_set(server->applied, json_text_at(row, "name"), json_object_get(row, "applied"));
    if (json_is_object(json_object_get(row, "policy")))
        json_object_set(server->identities, json_text_at(row, "name"),
                        json_object_get(row, "policy"));
}

bool identities_load(struct server *server, struct error *err) {
    /* Secrets without an identity would pass to the next one of that name. */
    if (!catalog_do_now(server->catalog,
                        "DELETE FROM identities WHERE policy_json IS NULL AND name != 'default'",
                        NULL, err))
        return false;
    json_auto_t *rows = catalog_run_now(server->catalog, "SELECT * FROM identities", NULL, err);
    server->identities = json_object();
    server->secrets = json_object();
    server->applied = json_object();
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        json_t *policy = json_object_get(row, "policy");
        /* A newer Vitrine may have stored a rule that this one would not enforce. */
        if (!json_is_null(policy) && !policy_check(policy, err))
            return error_prefix(err, "the stored identity %s", json_text_or(row, "name", ""));
        take_row(server, row);
    }
    return rows && extension_store_load(server, err);
}

json_t *identities_policy(const struct server *server, const char *name) {
    json_t *policy = json_deep_copy(json_object_get(server->identities, name));
    if (!text_equals(name, "default"))
        return policy;
    if (!policy)
        policy = policy_default();
    if (!json_at(policy, "egress.allow"))
        json_put(policy, "egress.allow", json_array());
    size_t index;
    json_t *entry, *allow = json_at(policy, "egress.allow");
    json_array_foreach (json_object_get(server->settings, "allow"), index, entry)
        if (!json_lists(allow, json_string_value(entry)))
            json_array_append(allow, entry);
    return policy;
}

bool identities_not_found(const char *name, struct error *err) {
    return error_set(err, ERR_NOT_FOUND,
                     "there is no identity \"%.80s\"; `vitrine identity list` shows those that "
                     "exist, and `vitrine identity apply FILE` adds one",
                     name);
}

bool identities_too_many_secrets(struct error *err) {
    return error_set(err, ERR_CONFLICT, "the identity has %d secrets already; delete one",
                     POLICY_MAX_SECRETS);
}

bool api_identities_list(struct server *server, struct request *request, struct error *err) {
    (void)err;
    json_t *list = json_array(), *policy;
    if (key_opens(request->key, "default"))
        json_array_append_new(list, identities_policy(server, "default"));
    const char *name;
    json_object_foreach (server->identities, name, policy)
        if (!text_equals(name, "default") && key_opens(request->key, name))
            json_array_append(list, policy);
    http_reply_json(request, 200, list);
    return true;
}

bool api_identity_get(struct server *server, struct request *request, struct error *err) {
    json_t *policy = identities_policy(server, request->params[0]);
    if (policy)
        http_reply_json(request, 200, policy);
    return policy || identities_not_found(request->params[0], err);
}

/* Without a state it is the default's policy, which in force has more than was sent. */
static void answer_stored(void *user, const struct error *failure) {
    struct request *request = user;
    if (!request->state)
        request->state = identities_policy(request->owner, "default");
    turns_end(request, failure);
}

static void stored(void *user, json_t *rows, const struct error *failure) {
    struct server *server = ((struct request *)user)->owner;
    if (!failure) {
        take_row(server, json_array_get(rows, 0));
        pool_refill(server->pool);
    }
    answer_stored(user, failure);
}

/* Takes `boxes`, in which null removes a secret. A NULL `policy` stays as it is. */
static void store(struct server *server, struct request *request, json_t *policy, json_t *boxes) {
    json_t *applied = policy ? json_pack("{ss ss}", "key", key_name(request->key), "time",
                                         clock_format(clock_wall_ms()).text)
                             : NULL;
    if (server->fleet) {
        config_sync_change(server->fleet, shared_store_identity,
                           json_pack("{ss ss so sO* so*}", "by", key_name(request->key), "identity",
                                     request->params[0], "secrets", boxes, "policy", policy,
                                     "applied", applied),
                           answer_stored, request);
        return;
    }
    catalog_run(
        server->catalog,
        "INSERT INTO identities VALUES (?1, ?2, json_patch('{}', ?3), ?4) ON CONFLICT DO UPDATE "
        "SET "
        "policy_json = coalesce(?2, policy_json), secrets_json = json_patch(secrets_json, ?3), "
        "applied_json = coalesce(?4, applied_json) RETURNING *",
        json_pack("[sO?oo?]", request->params[0], policy, boxes, applied), stored, request);
}

/* Takes `fields`. */
static bool put_on_record(struct request *request, const char *type, json_t *fields,
                          struct error *err) {
    json_put(fields, "identity", json_string(request->params[0]));
    return audit_write(request->owner, key_name(request->key), type, fields, err);
}

/* Boxes for the credentials that were written inline, and null for those that nothing names now. */
static json_t *inline_boxes(const struct server *server, const json_t *policy,
                            json_t *credentials) {
    const char *identity = json_text_at(policy, "name"), *name;
    json_t *boxes = json_object(), *value;
    json_object_foreach (json_object_get(server->secrets, identity), name, value)
        if (text_starts(name, PROXY_SECRET_PREFIX) && !secret_store_is_used(policy, name))
            json_object_set_new(boxes, name, json_null());
    json_object_foreach (credentials, name, value)
        json_object_set_new(boxes, name,
                            secret_store_box(server, identity, name, json_span(value)));
    return boxes;
}

static bool put_policy(struct server *server, struct request *request, struct error *err) {
    const char *name = request->params[0];
    json_auto_t *policy = json_read_document(bytes_span(&request->body), err);
    json_auto_t *credentials = proxy_take_credentials(policy);
    if (json_is_object(policy) && !json_object_get(policy, "name"))
        json_put(policy, "name", json_string(name));
    if (!policy || !policy_check(policy, err))
        return error_prefix(err, "the policy was refused");
    if (!text_equals(json_text_at(policy, "name"), name))
        return error_set(err, ERR_INVALID,
                         "the policy is named \"%s\", but the route names \"%s\"; make them agree",
                         json_text_at(policy, "name"), name);
    if (!extension_rules_check(policy, extension_store_list(server, name), err))
        return error_prefix(err, "the policy does not fit the identity's extensions");
    const char *check = http_query(request, "check");
    if (check && !text_equals(check, "true"))
        return error_set(err, ERR_INVALID, "check: must be true, or left out");
    if (check) {
        http_reply_json(request, 200, json_incref(policy));
        return true;
    }
    AUTO_FREE char *text = json_pretty(policy); /* as in a bundle's policy.json */
    if (!put_on_record(request, "policy.apply",
                       json_pack("{ss sO*}", "sha256", crypto_digest(span_of(text)).hex, "policy",
                                 strlen(text) < 128 * KIB ? policy : NULL),
                       err))
        return false;
    request->state = text_equals(name, "default") ? NULL : json_incref(policy);
    store(server, request, policy, inline_boxes(server, policy, credentials));
    return true;
}

/* A check changes nothing, and is answered at once. */
bool api_identity_put(struct server *server, struct request *request, struct error *err) {
    if (http_query(request, "check"))
        return put_policy(server, request, err);
    turns_wait(request, put_policy);
    return true;
}

void identities_end(struct server *server, const char *name, const char *by) {
    sessions_end_matching(server->sessions, "identity", name, "identityDeleted", by);
    profiles_remove(server, name);
}

static void deleted(void *user, json_t *rows, const struct error *failure) {
    (void)rows;
    struct request *request = user;
    struct server *server = request->owner;
    const char *name = request->params[0];
    if (failure) {
        turns_end(request, failure);
        return;
    }
    json_object_del(server->identities, name);
    json_object_del(server->secrets, name);
    json_object_del(server->applied, name);
    identities_end(server, name, key_name(request->key));
    pool_refill(server->pool);
    turns_end(request, NULL);
}

static void delete_row(void *user, const struct error *failure) {
    struct request *request = user;
    if (failure)
        turns_end(request, failure);
    else
        catalog_run(((struct server *)request->owner)->catalog,
                    "DELETE FROM identities WHERE name = ?", json_pack("[s]", request->params[0]),
                    deleted, request);
}

/* Its extensions go first, so that no failure leaves them to the next identity of that name. */
static bool delete_identity(struct server *server, struct request *request, struct error *err) {
    const char *name = request->params[0];
    if (!json_object_get(server->identities, name))
        return text_equals(name, "default")
                   ? error_set(err, ERR_CONFLICT,
                               "the default identity is built in; to close it, apply a policy "
                               "named \"default\" that allows nothing")
                   : identities_not_found(name, err);
    if (!put_on_record(request, "policy.delete", json_object(), err))
        return false;
    request->state = json_pack("{ss sb}", "name", name, "deleted", true);
    if (server->fleet)
        config_sync_change(server->fleet, shared_delete_identity,
                           json_pack("{ss ss}", "by", key_name(request->key), "identity", name),
                           turns_end, request);
    else if (extension_store_list(server, name))
        extension_store_set(server, name, NULL, delete_row, request);
    else
        delete_row(request, NULL);
    return true;
}

bool api_identity_delete(struct server *server, struct request *request, struct error *err) {
    (void)server;
    (void)err;
    turns_wait(request, delete_identity);
    return true;
}

static json_t *describe_secret(const json_t *policy, const char *name) {
    return json_pack("{ss sb}", "name", name, "used", secret_store_is_used(policy, name));
}

bool api_secrets_list(struct server *server, struct request *request, struct error *err) {
    json_auto_t *policy = identities_policy(server, request->params[0]);
    if (!policy)
        return identities_not_found(request->params[0], err);
    json_t *list = json_array(), *box;
    const char *name;
    json_object_foreach (json_object_get(server->secrets, request->params[0]), name, box)
        json_array_append_new(list, describe_secret(policy, name));
    http_reply_json(request, 200, list);
    return true;
}

static bool put_secret(struct server *server, struct request *request, struct error *err) {
    static const struct schema fields[] = {
        {.key = "value", .type = SCHEMA_TEXT, .required = true, .max = REDACT_MAX_SECRET}, {0}};
    const char *identity = request->params[0], *name = request->params[1];
    json_auto_t *policy = identities_policy(server, identity);
    json_auto_t *body = http_read_json(request, fields, err);
    const json_t *boxes = json_object_get(server->secrets, identity);
    struct span value = json_span(json_object_get(body, "value"));
    if (!policy || !body)
        return !policy && identities_not_found(identity, err);
    if (!text_is_name(name))
        return error_set(err, ERR_INVALID, "a secret's name takes " TEXT_NAME_RULE);
    if (!value.len)
        return error_set(err, ERR_INVALID, "the value is empty; give it on standard input");
    if (json_object_size(boxes) >= POLICY_MAX_SECRETS && !json_object_get(boxes, name))
        return identities_too_many_secrets(err);
    if (!put_on_record(request, "secret.set", json_pack("{ss}", "name", name), err))
        return false;
    request->state = describe_secret(policy, name);
    store(server, request, NULL,
          json_pack("{so}", name, secret_store_box(server, identity, name, value)));
    return true;
}

bool api_secret_put(struct server *server, struct request *request, struct error *err) {
    (void)server;
    (void)err;
    turns_wait(request, put_secret);
    return true;
}

static bool delete_secret(struct server *server, struct request *request, struct error *err) {
    const char *name = request->params[1];
    if (!json_object_get(json_object_get(server->secrets, request->params[0]), name))
        return error_set(err, ERR_NOT_FOUND,
                         "there is no such secret; `vitrine secret list` shows them");
    if (!put_on_record(request, "secret.delete", json_pack("{ss}", "name", name), err))
        return false;
    request->state = json_pack("{ss sb}", "name", name, "deleted", true);
    store(server, request, NULL, json_pack("{sn}", name));
    return true;
}

bool api_secret_delete(struct server *server, struct request *request, struct error *err) {
    (void)server;
    (void)err;
    turns_wait(request, delete_secret);
    return true;
}
