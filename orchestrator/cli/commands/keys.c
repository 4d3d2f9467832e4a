#include "orchestrator/cli/client.h"
#include "orchestrator/cli/output.h"

static bool create(struct invocation *call, struct error *err) {
    json_auto_t *body =
        json_pack("{so sO sO*}", "name", json_clean(call->args[0]), "role",
                  json_at(call->flags, "role"), "identities", json_at(call->flags, "identity"));
    json_t *key = client_call("POST", body, err, "/v1/keys");
    return output_done(call, key, "%s", json_text_or(key, "key", ""));
}

static bool list(struct invocation *call, struct error *err) {
    static const struct column columns[] = {
        {"NAME", "name"},         {"ROLE", "role"},         {"IDENTITIES", "identities"},
        {"CREATED", "createdAt"}, {"REVOKED", "revokedAt"}, {0}};
    json_t *keys = client_call("GET", NULL, err, "/v1/keys");
    return output_rows(call, keys, columns, "No keys.");
}

static bool revoke_key(struct invocation *call, struct error *err) {
    json_t *answer = client_call("DELETE", NULL, err, "/v1/keys/%s", call->args[0]);
    return output_done(call, answer, "Revoked the key %s.", call->args[0]);
}

static const struct flag create_flags[] = {
    {"role", "ROLE", "agent, operator, auditor or admin", .required = true},
    {"identity", "NAME",
     "an identity that it is for; without any, default for an agent and all for others",
     .repeats = true},
    FLAG_JSON,
    {0},
};

const struct command key_commands[] = {
    {"key create", "NAME", "Make an API key and print it, this once", 1, 1, create_flags,
     .run = create},
    {"key list", "", "List the API keys", .flags = json_flags, .run = list},
    {"key revoke", "NAME", "Revoke a key and end its sessions", 1, 1, json_flags,
     .run = revoke_key},
    {0},
};
