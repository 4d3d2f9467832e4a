#include "base/file.h"
#include "base/memory.h"
#include "identity/policy.h"
#include "identity/proxy.h"
#include "orchestrator/cli/client.h"
#include "orchestrator/cli/output.h"

static bool apply(struct invocation *call, struct error *err) {
    const char *path = call->args[0];
    AUTO_BYTES struct bytes text = {.limit = MIB};
    if (!file_read_path(path, &text, err))
        return false;
    json_auto_t *policy = json_read_document(bytes_span(&text), err);
    json_auto_t *checked = json_deep_copy(policy);
    json_decref(proxy_take_credentials(checked));
    if (!policy || !policy_check(checked, err))
        return error_prefix(err, "%s", path);
    const char *name = json_text_at(checked, "name");
    json_auto_t *stored = client_call("PUT", policy, err, "/v1/identities/%s", name);
    if (!stored || output_json(call, stored))
        return stored != NULL;
    output_line(stdout, "Applied the identity %s.", name);
    if (!json_array_size(json_at(stored, "egress.allow")))
        puts("It has no egress.allow, so it reaches nothing.");
    return true;
}

static bool list(struct invocation *call, struct error *err) {
    static const struct column columns[] = {
        {"NAME", "name"}, {"ALLOW", "egress.allow"}, {"DENY", "egress.deny"}, {0}};
    json_auto_t *policies = client_call("GET", NULL, err, "/v1/identities");
    if (policies && !output_json(call, policies))
        output_table(policies, columns, "This key opens no identity.");
    return policies != NULL;
}

/* Always JSON, so that what it prints can be edited and applied again. */
static bool show(struct invocation *call, struct error *err) {
    json_auto_t *policy = client_call("GET", NULL, err, "/v1/identities/%s", call->args[0]);
    json_object_set_new(call->flags, "json", json_true());
    return policy && output_json(call, policy);
}

static bool delete_identity(struct invocation *call, struct error *err) {
    json_auto_t *answer = client_call("DELETE", NULL, err, "/v1/identities/%s", call->args[0]);
    if (answer && !output_json(call, answer))
        output_line(stdout, "Deleted the identity %s.", call->args[0]);
    return answer != NULL;
}

static bool print_schema(struct invocation *call, struct error *err) {
    (void)err;
    json_auto_t *schema = policy_schema();
    json_put(call->flags, "json", json_true());
    return output_json(call, schema);
}

const struct command identity_commands[] = {
    {"identity schema", "", "Print the JSON Schema of policies", .flags = json_flags,
     .run = print_schema},
    {"identity apply", "FILE", "Add or replace an identity from a JSON policy", 1, 1, json_flags,
     .run = apply},
    {"identity list", "", "List the identities", .flags = json_flags, .run = list},
    {"identity show", "NAME", "Print an identity's policy", 1, 1, json_flags, .run = show},
    {"identity delete", "NAME", "Delete an identity with its profiles and secrets", 1, 1,
     json_flags, .run = delete_identity},
    {0},
};
