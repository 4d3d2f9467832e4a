#include "orchestrator/cli/commands/containment_report.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "base/version.h"
#include "orchestrator/cli/output.h"
#include "orchestrator/data/data_folder.h"
#include "orchestrator/sandbox/probe.h"

#include <sys/utsname.h>

/* The keys are only read, so that root leaves no file in the service's folder. */
static bool read_keys(const struct settings *settings, struct data_folder *keys,
                      struct error *err) {
    AUTO_FD int data = open(settings->data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    keys->fd = data;
    if (!settings->fleet.secrets && faccessat(data, DATA_SERVER_KEY, R_OK, 0) < 0)
        return error_set(
            err, ERR_NOT_FOUND,
            "the report is signed with the server's key, and %.300s has none that "
            "this user can read; start `vitrine serve` once, or pass --data or --config",
            settings->data);
    return data_folder_read_keys(keys, settings->fleet.secrets, err);
}

/* With these, a reader can tell whether their own run tried the same programs. */
static json_t *hash_programs(struct error *err) {
    static const char *const names[] = {"vitrine-host", "vitrine-init", "vitrine-vm",
                                        "vitrine-guest", "vitrine-probe"};
    json_auto_t *hashes = json_object();
    for (size_t i = 0; i < COUNT(names); i++) {
        struct path path;
        AUTO_BYTES struct bytes program = {.limit = 256 * MIB};
        if (!process_find_helper(names[i], &path, err) || !file_read_path(path.text, &program, err))
            return NULL;
        json_object_set_new(hashes, names[i], json_string(crypto_digest(bytes_span(&program)).hex));
    }
    return json_incref(hashes);
}

/* Only the tier that every server needs fails for being absent. */
static json_t *try_tier(const struct sandbox_settings *settings, enum isolation isolation) {
    struct error why = {0};
    json_auto_t *plan = probe_tier_plan(settings, isolation, &why);
    json_auto_t *found = plan ? probe_containment(plan, &why) : NULL;
    const char *status = found ? "ok" : "failed";
    if (!plan && isolation != ISOLATION_NAMESPACES)
        status = "absent";
    size_t index;
    json_t *check;
    json_array_foreach (json_at(found, "checks"), index, check)
        if (!json_bool_or(check, "ok", false))
            status = "failed";

    json_t *tier = json_pack("{ss ss so*}", "isolation", isolation_names[isolation], "status",
                             status, "message", found ? NULL : json_clean(why.message));
    if (json_bool_or(plan, "vm.emulated", false))
        json_put(tier, "emulated", json_true());
    json_object_update(tier, found);
    return tier;
}

static void print_tier(const json_t *tier) {
    const char *name = json_text_at(tier, "isolation");
    if (json_at(tier, "message")) {
        output_line(stdout, "%-8s %-11s %s", json_text_at(tier, "status"), name,
                    json_text_at(tier, "message"));
        return;
    }
    size_t index;
    json_t *check;
    json_array_foreach (json_at(tier, "checks"), index, check)
        output_line(stdout, "%-8s %-11s the probe %s",
                    json_bool_or(check, "ok", false) ? "ok" : "failed", name,
                    json_text_at(check, "name"));
    output_line(stdout,
                "%-8s %-11s %zu system calls are refused, and the report lists the %zu "
                "that are open",
                "", name, json_array_size(json_at(tier, "refusedCalls")),
                json_array_size(json_at(tier, "openCalls")));
}

static bool write_text(const char *path, const char *text, struct error *err) {
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0)
        return error_set(err, ERR_SYSTEM,
                         "cannot write %.300s: %m; name another file with --report", path);
    return file_write_all(fd, span_of(text), err);
}

static bool write_signed(const char *path, const json_t *report, const struct minisign_secret *key,
                         struct error *err) {
    AUTO_FREE char *text = json_pretty(report);
    AUTO_FREE char *signature = minisign_sign(key, span_of(text), "vitrine containment report");
    AUTO_FREE char *beside = memory_format("%s.minisig", path);
    return write_text(path, text, err) && write_text(beside, signature, err);
}

bool containment_report(const struct invocation *call, const struct settings *settings,
                        struct error *err) {
    struct data_folder keys = {0};
    json_auto_t *programs = read_keys(settings, &keys, err) ? hash_programs(err) : NULL;
    if (!programs)
        return false;

    bool ok = true;
    json_t *tiers = json_array();
    for (enum isolation isolation = 0; isolation < ISOLATION_COUNT; isolation++) {
        json_t *tier = try_tier(&settings->sandbox, isolation);
        ok = ok && !text_equals(json_text_at(tier, "status"), "failed");
        if (!flag_is_set(call, "json"))
            print_tier(tier);
        json_array_append_new(tiers, tier);
    }
    struct utsname system = {0};
    uname(&system);
    json_auto_t *report =
        json_pack("{si sb ss ss ss ss sO so}", "formatVersion", 1, "ok", ok, "time",
                  clock_format(clock_wall_ms()).text, "vitrine", VITRINE_VERSION, "kernel",
                  system.release, "machine", system.machine, "programs", programs, "tiers", tiers);
    const char *path = flag_text(call, "report") ?: CONTAINMENT_REPORT;
    if (!write_signed(path, report, &keys.signing, err))
        return false;
    if (!output_json(call, report))
        output_line(stdout, "Wrote %s and its .minisig, signed by the key %s", path,
                    minisign_id(&keys.signing.public).text);
    return ok || error_set(err, ERR_UNAVAILABLE,
                           "a wall did not hold or could not be tried; run no untrusted page here");
}
