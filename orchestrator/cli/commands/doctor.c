/* Each check does the thing itself, rather than guess from versions. */
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/landlock.h"
#include "base/text.h"
#include "orchestrator/cli/commands/containment_report.h"
#include "orchestrator/cli/commands/deployment.h"
#include "orchestrator/cli/output.h"
#include "orchestrator/data/data_folder.h"
#include "orchestrator/data/fleet_secrets.h"
#include "orchestrator/data/settings.h"
#include "orchestrator/s3/bucket_check.h"
#include "orchestrator/sandbox/cgroup.h"
#include "orchestrator/sandbox/probe.h"
#include "orchestrator/sandbox/programs.h"
#include "orchestrator/sandbox/safeguards.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/openat2.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#define MIN_FREE_MIB 256

/* Each returns what it found, which the caller frees, or NULL with the remedy in `err`. */
static char *check_kernel(const struct settings *settings, struct error *err) {
    (void)settings;
    struct open_how how = {.flags = O_PATH | O_CLOEXEC};
    AUTO_FD int root = (int)syscall(SYS_openat2, AT_FDCWD, "/", &how, sizeof how);
    AUTO_FD int self = (int)syscall(SYS_pidfd_open, getpid(), 0);
    if (root >= 0 && self >= 0)
        return memory_text("has openat2 and pidfd_open");
    error_set(err, ERR_UNAVAILABLE, "openat2 or pidfd_open is missing; use Linux 5.9 or later");
    return NULL;
}

static char *check_landlock(const struct settings *settings, struct error *err) {
    (void)settings;
    int version = landlock_version();
    if (version > 0)
        return memory_format("version %d keeps each session host to its own folder", version);
    error_set(err, ERR_UNAVAILABLE,
              "without it, a session host can open whatever its user can; use Linux 5.13 or later, "
              "with landlock in the boot option lsm=");
    return NULL;
}

static char *check_programs(const struct settings *settings, struct error *err) {
    static const char *const names[] = {"vitrine-server",   "vitrine-host",     "vitrine-init",
                                        "vitrine-recorder", "vitrine-evidence", "vitrine-timestamp",
                                        "vitrine-live",     "vitrine-webhook",  "vitrine-tools",
                                        "vitrine-learn",    "vitrine-oidc",     "vitrine-vm",
                                        "vitrine-guest",    "vitrine-probe"};
    (void)settings;
    struct path path;
    for (size_t i = 0; i < COUNT(names); i++)
        if (!process_find_helper(names[i], &path, err))
            return NULL;
    return memory_text(dirname(path.text));
}

static char *check_bubblewrap(const struct settings *settings, struct error *err) {
    (void)settings;
    struct path path;
    return programs_find_bubblewrap(&path, err) ? memory_text(path.text) : NULL;
}

static char *check_engine(const struct settings *settings, enum browser_engine engine,
                          struct error *err) {
    AUTO_FREE char *product = probe_engine(&settings->sandbox, engine, err);
    if (!product)
        return NULL;
    return memory_format("%s starts in the sandbox, as the user %u", product,
                         geteuid() ?: settings->sandbox.uid);
}

static char *check_shell(const struct settings *settings, struct error *err) {
    return check_engine(settings, ENGINE_SHELL, err);
}

static char *check_full(const struct settings *settings, struct error *err) {
    return check_engine(settings, ENGINE_FULL, err);
}

static char *check_guards(const struct settings *settings, enum browser_engine engine,
                          const char *kept, struct error *err) {
    json_auto_t *verdict = probe_safeguards(&settings->sandbox, engine, err);
    return verdict && safeguards_check(verdict, engine, safeguards_of_engine(engine), err)
               ? memory_text(kept)
               : NULL;
}

static char *check_shell_guards(const struct settings *settings, struct error *err) {
    return check_guards(settings, ENGINE_SHELL, "speculation rules send nothing", err);
}

static char *check_full_guards(const struct settings *settings, struct error *err) {
    return check_guards(settings, ENGINE_FULL,
                        "speculation rules send nothing, the managed policies are read, and "
                        "chrome.debugger attaches to nothing",
                        err);
}

/* Most machines never use this tier, so the line is there only where it could work. */
static bool has_vm(const struct settings *settings) {
    struct error lack;
    json_auto_t *plan = probe_tier_plan(&settings->sandbox, ISOLATION_VM, &lack);
    return plan || settings->sandbox.vm_kernel || settings->sandbox.vm_emulate;
}

static char *check_vm(const struct settings *settings, struct error *err) {
    json_auto_t *plan = probe_tier_plan(&settings->sandbox, ISOLATION_VM, err);
    AUTO_FREE char *product = plan ? probe_helper("vitrine-host", plan, err) : NULL;
    return product ? memory_format("%s starts in a virtual machine, on %s", product,
                                   json_text_at(plan, "vm.kernel"))
                   : NULL;
}

static char *check_video(const struct settings *settings, struct error *err) {
    (void)settings;
    AUTO_FREE char *version = probe_helper("vitrine-recorder", NULL, err);
    return version ? memory_format("FFmpeg %s decodes JPEG and encodes H.264", version) : NULL;
}

static char *check_certutil(const struct settings *settings, struct error *err) {
    (void)settings;
    struct path path;
    return programs_find_certutil(&path, err) ? memory_text(path.text) : NULL;
}

static char *check_fonts(const struct settings *settings, struct error *err) {
    (void)settings;
    if (access("/usr/share/fonts/truetype", R_OK) == 0 ||
        access("/usr/share/fonts/opentype", R_OK) == 0)
        return memory_text("/usr/share/fonts");
    error_set(
        err, ERR_UNAVAILABLE,
        "without fonts, pages show no text; install some: sudo apt-get install fonts-liberation");
    return NULL;
}

static char *check_data(const struct settings *settings, struct error *err) {
    const char *path = settings->data;
    AUTO_FREE char *copy = memory_text(path);
    char *existing = copy;
    while (access(existing, F_OK) < 0 && strlen(existing) > 1)
        existing = dirname(existing);
    struct statvfs disk;
    AUTO_FREE char *inside = memory_format("%s/.", existing);
    if (access(inside, W_OK) < 0 || statvfs(existing, &disk) < 0) {
        error_set(err, ERR_SYSTEM, "cannot write in %.300s: %m; choose another with --data",
                  existing);
        return NULL;
    }
    unsigned long long free_mib = (unsigned long long)disk.f_bavail * disk.f_frsize / MIB;
    if (free_mib >= MIN_FREE_MIB)
        return memory_format("%s, %llu MiB free", path, free_mib);
    error_set(err, ERR_LIMIT, "%.300s has only %llu MiB free; make room for recordings", path,
              free_mib);
    return NULL;
}

/* A service has another cgroup than this command, so what a running server says comes first. */
static char *check_limits(const struct settings *settings, struct error *err) {
    AUTO_FD int data = open(settings->data, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_BYTES struct bytes said = {.limit = 4 * KIB};
    if (data >= 0 && faccessat(data, DATA_SERVER_URL, F_OK, 0) == 0 &&
        file_read(data, DATA_SERVER_LIMITS, &said, err))
        return memory_format("the server uses %s", bytes_span(&said).data);
    const char *named = settings->cgroup;
    AUTO_FREE char *path = cgroup_choose(named, CGROUP_MOUNT, CGROUP_MEMBERSHIP, err);
    AUTO_FREE char *in_force = cgroup_describe(path, err);
    return named && !path ? NULL : memory_format("a server started here would use %s", in_force);
}

static char *check_secrets(const struct settings *settings, struct error *err) {
    const char *folder = settings->fleet.secrets;
    struct data_folder keys = {.fd = -1};
    AUTO_FREE struct fleet_secrets *secrets =
        data_folder_read_keys(&keys, folder, err) ? fleet_secrets_read(folder, err) : NULL;
    return secrets ? memory_format("%s, with the signing key %s", folder,
                                   minisign_id(&keys.signing.public).text)
                   : NULL;
}

static char *check_bucket(const struct settings *settings, struct error *err) {
    static struct bucket *bucket; /* lasts as long as the process */
    bucket = bucket_new(settings->fleet.bucket, settings->fleet.endpoint, err);
    return bucket && bucket_check(bucket, err)
               ? memory_format("%s honours conditional writes, and has %sObject Lock",
                               settings->fleet.bucket, bucket_has_lock(bucket) ? "" : "no ")
               : NULL;
}

static char *check_membership(const struct settings *settings, struct error *err) {
    error_set(err, ERR_UNAVAILABLE,
              "%.300s is a node's folder, but these settings have no fleet, so its bucket and "
              "secrets are not checked; give this command the node's --config and environment",
              settings->data);
    return NULL;
}

static bool has_fleet(const struct settings *settings) {
    return settings->fleet.bucket != NULL;
}

static bool lacks_its_fleet(const struct settings *settings) {
    AUTO_FD int data = open(settings->data, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return !has_fleet(settings) && data_folder_is_node(data);
}

static const struct check {
    const char *name;
    bool optional;
    char *(*run)(const struct settings *settings, struct error *err);
    bool (*applies)(const struct settings *settings); /* NULL: always */
} checks[] = {
    {"kernel", false, check_kernel, NULL},
    {"landlock", true, check_landlock, NULL},
    {"programs", false, check_programs, NULL},
    {"bubblewrap", false, check_bubblewrap, NULL},
    {"shell engine", false, check_shell, NULL},
    {"shell guards", true, check_shell_guards, NULL},
    {"full engine", true, check_full, NULL},
    {"full guards", true, check_full_guards, NULL},
    {"vm tier", true, check_vm, has_vm},
    {"video", false, check_video, NULL},
    {"certutil", true, check_certutil, NULL},
    {"fonts", true, check_fonts, NULL},
    {"limits", false, check_limits, NULL},
    {"apparmor", true, deployment_check_apparmor, deployment_has_apparmor},
    {"service", true, deployment_check_unit, deployment_has_unit},
    {"memory kills", true, deployment_check_kills, deployment_is_killed_whole},
    {"dns", false, deployment_check_dns, deployment_is_pod},
    {"data folder", false, check_data, NULL},
    {"secrets", false, check_secrets, has_fleet},
    {"bucket", false, check_bucket, has_fleet},
    {"fleet", true, check_membership, lacks_its_fleet},
};

static bool doctor(struct invocation *call, struct error *err) {
    json_auto_t *flags = json_pack("{sO*}", "data", json_at(call->flags, "data"));
    AUTO_SETTINGS struct settings *settings = settings_load(flag_text(call, "config"), flags, err);
    if (!settings)
        return false;
    signal(SIGPIPE, SIG_IGN);
    if (flag_is_set(call, "containment"))
        return containment_report(call, settings, err);
    json_auto_t *results = json_array();
    size_t failures = 0;
    for (const struct check *check = checks; check < checks + COUNT(checks); check++) {
        if (check->applies && !check->applies(settings))
            continue;
        AUTO_FREE char *found = check->run(settings, err);
        const char *status = found ? "ok" : check->optional ? "warning" : "failed";
        failures += !found && !check->optional;
        json_array_append_new(results,
                              json_pack("{ss ss so}", "name", check->name, "status", status,
                                        "message", json_clean(found ? found : err->message)));
        if (!flag_is_set(call, "json"))
            output_line(stdout, "%-8s %-13s %s", status, check->name, found ? found : err->message);
    }
    json_auto_t *report = json_pack("{sb sO}", "ok", !failures, "checks", results);
    output_json(call, report);
    return !failures ||
           error_set(err, ERR_UNAVAILABLE, "Vitrine cannot run until the failed checks pass");
}

static const struct flag doctor_flags[] = {
    {"config", "FILE", .help = "the server's settings"},
    {"data", "DIR", .help = "the data folder"},
    {"containment", .help = "try the sandbox's walls instead, and write a signed report"},
    {"report", "FILE", .help = "where to write that report (" CONTAINMENT_REPORT ")"},
    FLAG_JSON,
    {0},
};

const struct command doctor_commands[] = {
    {"doctor", "", "Check what Vitrine needs of this machine", .flags = doctor_flags,
     .run = doctor},
    {0},
};
