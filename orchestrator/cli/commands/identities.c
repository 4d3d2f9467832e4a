#include "orchestrator/cli/commands/identities.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "identity/net/proxy.h"
#include "identity/policy/extension_package.h"
#include "identity/policy/extension_rules.h"
#include "identity/policy/policy.h"
#include "orchestrator/cli/client.h"
#include "orchestrator/cli/output.h"

json_t *identities_cli_read_policy(const char *path, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = MIB};
    if (!file_read_path(path, &text, err))
        return NULL;
    json_auto_t *policy = json_read_document(bytes_span(&text), err);
    json_auto_t *checked = json_deep_copy(policy);
    json_decref(proxy_take_credentials(checked));
    if (!policy || !policy_check(checked, err)) {
        error_prefix(err, "%s", path);
        return NULL;
    }
    json_object_set(policy, "name", json_at(checked, "name"));
    return take_json(&policy);
}

static bool apply(struct invocation *call, struct error *err) {
    json_auto_t *policy = identities_cli_read_policy(call->args[0], err);
    if (!policy)
        return false;
    const char *name = json_text_at(policy, "name");
    json_auto_t *stored = client_call("PUT", policy, err, "/v1/identities/%s", name);
    if (!stored || output_json(call, stored))
        return stored != NULL;
    output_line(stdout, "Applied the identity %s.", name);
    if (!json_array_size(json_at(stored, "egress.allow")))
        puts("It has no egress.allow, so it reaches nothing.");
    return true;
}

/* The JSON is policies alone, so that each can be applied again. */
static bool list(struct invocation *call, struct error *err) {
    static const struct column columns[] = {{"NAME", "name"},
                                            {"ALLOW", "egress.allow"},
                                            {"DENY", "egress.deny"},
                                            {"PAUSED", "paused"},
                                            {0}};
    json_auto_t *policies = client_call("GET", NULL, err, "/v1/identities");
    if (!policies || output_json(call, policies))
        return policies != NULL;
    json_auto_t *pauses = client_call("GET", NULL, err, "/v1/pauses");
    size_t i, j;
    json_t *policy, *pause;
    json_array_foreach (policies, i, policy)
        json_array_foreach (pauses, j, pause)
            if (json_equal(json_at(pause, "identity"), json_at(policy, "name")))
                json_object_set(policy, "paused", json_at(pause, "time"));
    if (pauses)
        output_table(policies, columns, "This key opens no identity.");
    return pauses != NULL;
}

/* Always JSON, so that what it prints can be edited and applied again. */
static bool show(struct invocation *call, struct error *err) {
    json_auto_t *policy = client_call("GET", NULL, err, "/v1/identities/%s", call->args[0]);
    json_object_set_new(call->flags, "json", json_true());
    return policy && output_json(call, policy);
}

static bool delete_identity(struct invocation *call, struct error *err) {
    json_t *answer = client_call("DELETE", NULL, err, "/v1/identities/%s", call->args[0]);
    return output_done(call, answer, "Deleted the identity %s.", call->args[0]);
}

static bool print_schema(struct invocation *call, struct error *err) {
    (void)err;
    json_auto_t *schema = policy_schema();
    json_put(call->flags, "json", json_true());
    return output_json(call, schema);
}

/* The last part of the path, without .zip or .crx. */
static char *name_of_package(const char *path) {
    AUTO_FREE char *real = realpath(path, NULL);
    char *name = memory_text(basename(real ? real : path));
    if (text_ends(name, ".zip") || text_ends(name, ".crx"))
        *strrchr(name, '.') = '\0';
    return name;
}

static bool install_extension(struct invocation *call, struct error *err) {
    const char *identity = call->args[0], *path = call->args[1];
    AUTO_BYTES struct bytes package = {.limit = EXTENSION_MAX_PACKED};
    AUTO_FD int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 && !file_read_path(path, &package, err))
        return false;
    if (folder >= 0 && !extension_package_pack(folder, &package, err))
        return error_prefix(err, "%s", path);
    AUTO_FREE char *own_name = name_of_package(path);
    const char *name = flag_text(call, "name") ?: own_name;
    if (!text_is_name(name))
        return error_set(err, ERR_INVALID, "give it a --name of " TEXT_NAME_RULE);
    AUTO_FREE char *route = client_path("/v1/identities/%s/extensions/%s?drive=%s", identity, name,
                                        flag_is_set(call, "drive") ? "true" : "false");
    json_t *record = client_send("PUT", route, bytes_span(&package), err);
    return output_done(call, record, "Installed %s %s as %s for %s. SHA-256: %s",
                       json_text_or(record, "title", ""), json_text_or(record, "version", ""), name,
                       identity, json_text_or(record, "sha256", ""));
}

static bool list_extensions(struct invocation *call, struct error *err) {
    static const struct column columns[] = {{"NAME", "name"},       {"TITLE", "title"},
                                            {"VERSION", "version"}, {"DRIVE", "drive"},
                                            {"SHA-256", "sha256"},  {0}};
    json_t *records = client_call("GET", NULL, err, "/v1/identities/%s/extensions", call->args[0]);
    return output_rows(call, records, columns, "The identity has no extensions.");
}

static bool remove_extension(struct invocation *call, struct error *err) {
    json_t *answer = client_call("DELETE", NULL, err, "/v1/identities/%s/extensions/%s",
                                 call->args[0], call->args[1]);
    return output_done(call, answer, "Removed the extension %s.", call->args[1]);
}

static const struct flag install_flags[] = {
    {.name = "name", .value = "NAME", .help = "what to call it (default: as the folder or file)"},
    {.name = "drive", .help = "let the identity's agents run code in it, as Stagehand 4 needs"},
    FLAG_JSON,
    {0},
};

const struct command identity_commands[] = {
    {"identity schema", "", "Print the JSON Schema of policies", .flags = json_flags,
     .run = print_schema},
    {"identity apply", "FILE", "Add or replace an identity from a JSON policy", 1, 1, json_flags,
     .run = apply},
    {"identity list", "", "List the identities", .flags = json_flags, .run = list},
    {"identity show", "NAME", "Print an identity's policy", 1, 1, json_flags, .run = show},
    {"identity delete", "NAME", "Delete an identity with its profiles, secrets and extensions", 1,
     1, json_flags, .run = delete_identity},
    {"extension install", "IDENTITY PATH", "Add or replace an extension from a folder, ZIP or CRX",
     2, 2, install_flags, .run = install_extension},
    {"extension list", "IDENTITY", "List an identity's extensions", 1, 1, json_flags,
     .run = list_extensions},
    {"extension remove", "IDENTITY NAME", "Remove an extension", 2, 2, json_flags,
     .run = remove_extension},
    {0},
};
