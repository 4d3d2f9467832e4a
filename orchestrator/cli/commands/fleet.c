/* The commands that begin with `vitrine fleet`. */
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/cli/client.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/cli/commands/evidence.h"
#include "orchestrator/cli/output.h"
#include "orchestrator/data/data_folder.h"
#include "orchestrator/fleet/import/fleet_import.h"
#include "orchestrator/store/key_text.h"
#include "orchestrator/tls/fleet_certificate.h"
#include "recorder/evidence/audit_check.h"

static bool has(const struct data_folder *folder, const char *name) {
    return faccessat(folder->fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool write_certificate(const struct data_folder *folder, struct error *err) {
    struct fleet_certificate *certificate = fleet_certificate_new(&folder->mac_key, err);
    bool ok = certificate && file_replace(folder->fd, FLEET_CERTIFICATE_FILE,
                                          span_of(certificate->pem), 0644, err);
    fleet_certificate_free(certificate);
    return ok;
}

static bool make(struct data_folder *folder, const char *path, struct error *err) {
    static const char *const names[] = {DATA_SERVER_KEY, DATA_ADMIN_KEY, DATA_PUBLIC_KEY};
    for (size_t i = 0; i < COUNT(names); i++)
        if (has(folder, names[i]))
            return error_set(err, ERR_CONFLICT,
                             "%.300s has %s already, and a fleet's data is lost with its secrets; "
                             "name a new folder, or pass --rotate for a new signing key",
                             path, names[i]);
    AUTO_FREE char *line = memory_format("%s\n", key_text_generate().text);
    if (!data_folder_load_keys(folder, NULL, err) || !write_certificate(folder, err) ||
        !file_replace(folder->fd, DATA_ADMIN_KEY, span_of(line), 0600, err))
        return false;
    output_line(stdout,
                "Wrote " DATA_SERVER_KEY ", " DATA_ADMIN_KEY ", " DATA_PUBLIC_KEY
                " and " FLEET_CERTIFICATE_FILE " to %s.",
                path);
    puts("Give them to every node as fleet.secrets, and keep a copy: nothing in the bucket can "
         "replace them.");
    return true;
}

static bool rotate(struct data_folder *folder, const char *path, struct error *err) {
    unsigned char seed[crypto_sign_SEEDBYTES];
    if (!has(folder, DATA_SERVER_KEY))
        return error_set(
            err, ERR_NOT_FOUND,
            "%.300s has no " DATA_SERVER_KEY "; name the folder of the fleet's secrets", path);
    if (has(folder, AUDIT_LOG))
        return error_set(err, ERR_CONFLICT,
                         "%.300s is a server's data folder; use `vitrine signing rotate`", path);
    randombytes_buf(seed, sizeof seed);
    if (!data_folder_load_keys(folder, NULL, err) || !data_folder_rotate(folder, seed, true, err))
        return false;
    output_line(stdout, "The signing key in %s is now %s.", path,
                minisign_id(&folder->signing.public).text);
    puts("Give all its files to the scheduler again, and restart the nodes one by one.");
    return true;
}

static bool secrets(struct invocation *call, struct error *err) {
    const char *path = call->args[0];
    bool rotates = flag_is_set(call, "rotate");
    if (!rotates && !file_make_path(path, err))
        return false;
    AUTO_FD int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct data_folder folder = {.fd = fd};
    if (fd < 0)
        return error_set(err, ERR_NOT_FOUND, "cannot open the folder %.300s: %m", path);
    return rotates ? rotate(&folder, path, err) : make(&folder, path, err);
}

static bool certificate(struct invocation *call, struct error *err) {
    const char *path = call->args[0];
    AUTO_FD int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct data_folder folder = {.fd = fd};
    if (!data_folder_read_keys(&folder, path, err) || !write_certificate(&folder, err))
        return false;
    output_line(stdout,
                "Wrote " FLEET_CERTIFICATE_FILE " to %s. It is public: give it to the balancer.",
                path);
    return true;
}

static bool list_nodes(struct invocation *call, struct error *err) {
    static const struct column columns[] = {{"NAME", "name"},
                                            {"STATE", "state"},
                                            {"SESSIONS", "sessions"},
                                            {"ROOM", "hasRoom"},
                                            {"ADDRESS", "address"},
                                            {"VERSION", "version"},
                                            {"SILENT (S)", "silentSeconds"},
                                            {0}};
    json_auto_t *nodes = client_call("GET", NULL, err, "/v1/nodes");
    if (nodes && !output_json(call, nodes))
        output_table(nodes, columns, "No node is known.");
    return nodes != NULL;
}

static bool read_renames(struct invocation *call, const char *flag, json_t *names,
                         struct error *err) {
    size_t index;
    json_t *pair;
    json_array_foreach (json_object_get(call->flags, flag), index, pair) {
        struct span new = json_span(pair);
        char old[TEXT_NAME_SIZE];
        span_copy(span_cut(&new, '='), old, sizeof old);
        if (!new.data || !text_is_name(old) || !text_is_name(new.data) ||
            json_object_get(names, old)) {
            error_set(err, ERR_INVALID,
                      "--%s takes OLD=NEW, once for each OLD; a name is " TEXT_NAME_RULE, flag);
            return command_misused(call);
        }
        json_object_set_new(names, old, json_string(new.data));
    }
    return true;
}

static void print_import(const json_t *report) {
    static const char *const counts[] = {"identities", "keys", "profiles", "sessions"};
    const json_t *warnings = json_at(report, "warnings");
    if (json_at(report, "importedAt"))
        output_line(stdout,
                    "This server was imported at %s. Only sessions that the fleet lacks, and the "
                    "audit log, are copied again.",
                    json_text_at(report, "importedAt"));
    for (size_t i = 0; i < COUNT(counts); i++)
        output_line(stdout, "Copied %-11s %lld", counts[i],
                    (long long)json_int_or(report, counts[i], 0));
    if (json_int_or(report, "kept", 0))
        output_line(stdout, "The fleet had %lld of the sessions already.",
                    (long long)json_int_or(report, "kept", 0));
    if (json_int_or(report, "missing", 0))
        output_line(stdout, "%lld of the sessions have lost their folders, and were left out.",
                    (long long)json_int_or(report, "missing", 0));
    if (json_at(report, "adminKey"))
        output_line(stdout, "The server's admin key is now the key \"%s\", which you can revoke.",
                    json_text_at(report, "adminKey"));
    output_line(stdout, "Read the server's audit log with: vitrine audit --node %s --instance %s",
                json_text_at(report, "node"), json_text_at(report, "instance"));
    for (size_t i = 0; i < json_array_size(warnings); i++)
        output_line(stdout, "%s", json_string_value(json_array_get(warnings, i)));
}

static bool import(struct invocation *call, struct error *err) {
    json_auto_t *renamed = json_pack("{s{} s{}}", "identities", "keys");
    if (!read_renames(call, "rename-identity", json_at(renamed, "identities"), err) ||
        !read_renames(call, "rename-key", json_at(renamed, "keys"), err))
        return false;
    setenv("VITRINE_NODE", "import", true); /* a fleet's settings need one, but this is no node */
    AUTO_SETTINGS struct settings *settings = settings_load(flag_text(call, "config"), NULL, err);
    if (!settings)
        return false;
    if (!settings->fleet.bucket)
        return error_set(err, ERR_INVALID,
                         "name the fleet as you would for a node: with --config, or with "
                         "VITRINE_BUCKET and VITRINE_SECRETS");
    signal(SIGPIPE, SIG_IGN);
    json_auto_t *report = fleet_import(&settings->fleet, call->args[0], renamed, err);
    if (report && !output_json(call, report))
        print_import(report);
    return report &&
           evidence_cli_judge(call, "the import has finished, but the data folder", report, err);
}

static const struct flag import_flags[] = {
    {"config", "FILE", .help = "a node's settings, which name the bucket and the secrets"},
    {"rename-identity", "OLD=NEW", "give an identity another name in the fleet", .repeats = true},
    {"rename-key", "OLD=NEW", "give an API key another name in the fleet", .repeats = true},
    FLAG_JSON,
    {0}};

static const struct flag secrets_flags[] = {
    {"rotate", .help = "make a new signing key there, and keep the old public one"}, {0}};

const struct command fleet_commands[] = {
    {"fleet nodes", "", "List the nodes of the fleet", 0, 0, json_flags, .run = list_nodes},
    {"fleet import", "DATA_FOLDER", "Copy a stopped single server into a fleet", 1, 1, import_flags,
     .run = import},
    {"fleet secrets", "DIR", "Make the keys that the nodes of a fleet share", 1, 1, secrets_flags,
     .run = secrets},
    {"fleet certificate", "DIR", "Write the nodes' public certificate into their folder of secrets",
     1, 1, .run = certificate},
    {0},
};
