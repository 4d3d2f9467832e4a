#include "orchestrator/server/identities.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/text.h"
#include "identity/policy.h"
#include "orchestrator/server/keys.h"
#include "orchestrator/server/pool.h"
#include "orchestrator/server/sessions.h"

bool identities_load(struct server *server, struct error *err) {
    json_auto_t *rows =
        catalog_run_now(server->catalog, "SELECT name, policy_json FROM identities", NULL, err);
    server->identities = json_object();
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        json_t *policy = json_object_get(row, "policy");
        /* A newer Vitrine may have stored a rule that this one would not enforce. */
        if (!policy_check(policy, err))
            return error_prefix(err, "the stored identity %s", json_text_or(row, "name", ""));
        json_object_set(server->identities, json_text_at(row, "name"), policy);
    }
    return rows != NULL;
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

/* request->state is the new policy, or NULL after a deletion. */
static void changed(void *user, json_t *rows, const struct error *failure) {
    (void)rows;
    struct request *request = user;
    struct server *server = request->owner;
    const char *name = request->params[0];
    if (failure) {
        http_reply_error(request, failure);
        return;
    }
    log_info("identity %s %s by the key %s", name, request->state ? "applied" : "deleted",
             key_name(request->key));
    if (request->state) {
        json_object_set(server->identities, name, request->state);
        http_reply_json(request, 200, identities_policy(server, name));
    } else {
        json_object_del(server->identities, name);
        sessions_end_matching(server->sessions, "identity", name, "identityDeleted",
                              key_name(request->key));
        http_reply_json(request, 200, json_pack("{ss sb}", "name", name, "deleted", true));
    }
    pool_refill(server->pool);
}

bool api_identity_put(struct server *server, struct request *request, struct error *err) {
    const char *name = request->params[0];
    json_t *policy = request->state = json_read_document(bytes_span(&request->body), err);
    if (json_is_object(policy) && !json_object_get(policy, "name"))
        json_put(policy, "name", json_string(name));
    if (!policy || !policy_check(policy, err))
        return error_prefix(err, "the policy was refused");
    if (!text_equals(json_text_at(policy, "name"), name))
        return error_set(err, ERR_INVALID,
                         "the policy is named \"%s\", but the route names \"%s\"; make them agree",
                         json_text_at(policy, "name"), name);
    catalog_run(server->catalog, "INSERT OR REPLACE INTO identities VALUES (?, ?)",
                json_pack("[sO]", name, policy), changed, request);
    return true;
}

bool api_identity_delete(struct server *server, struct request *request, struct error *err) {
    const char *name = request->params[0];
    if (!json_object_get(server->identities, name))
        return text_equals(name, "default")
                   ? error_set(err, ERR_CONFLICT,
                               "the default identity is built in; to close it, apply a policy "
                               "named \"default\" that allows nothing")
                   : identities_not_found(name, err);
    catalog_run(server->catalog, "DELETE FROM identities WHERE name = ?", json_pack("[s]", name),
                changed, request);
    return true;
}
