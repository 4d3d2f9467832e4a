/* `vitrine backup`: a copy of the data folder that is right although the server goes on.
 *
 * The catalog is copied first, then the audit log, and that copy of the log decides which sessions
 * belong. What was erased or replaced under the copy shows in the check at the end, and another
 * round mends it. */
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/cli/commands/evidence.h"
#include "orchestrator/cli/output.h"
#include "orchestrator/data/catalog/catalog_restore.h"
#include "orchestrator/data/data_folder.h"
#include "orchestrator/data/settings.h"
#include "profiles/profile_folder.h"
#include "recorder/evidence/audit_check.h"
#include "recorder/evidence/audit_head.h"

#define ROUNDS 4
#define EXTENSIONS_INDEX "extensions/index.json"

struct backup {
    const char *from_path, *to_path;
    int from, to;
    json_t *report; /* of audit_check, on the copy */
};

static bool pour_out(void *fd, struct span piece, struct error *err) {
    return file_write_all(*(int *)fd, piece, err);
}

/* One that has gone is left out. */
static bool copy_file(int from, int to, const char *path, struct error *err) {
    AUTO_FD int in = file_open(from, path, O_RDONLY, err);
    if (in < 0)
        return err->kind == ERR_NOT_FOUND;
    AUTO_FD int out = file_open(to, path, O_WRONLY | O_CREAT | O_TRUNC, err);
    struct stat status; /* a profile must stay readable by a host that runs as another user */
    if (out >= 0 && (fstat(in, &status) < 0 || fchmod(out, status.st_mode & 0644) < 0))
        return error_set(err, ERR_SYSTEM, "cannot write %s: %m", path);
    return out >= 0 && (file_pour(in, pour_out, &out, err) || error_prefix(err, "%s", path));
}

static bool copy_entry(void *to, const struct file_entry *entry, struct error *err) {
    if (!S_ISREG(entry->stat.st_mode) || entry->name[0] == '.')
        return true;
    AUTO_FREE char *parent =
        memory_format("%.*s", (int)(strlen(entry->path) - strlen(entry->name)), entry->path);
    AUTO_FD int folder = file_make_folder(*(int *)to, parent, err);
    return folder >= 0 && copy_file(entry->dir_fd, folder, entry->name, err);
}

static bool copy_tree(const struct backup *backup, const char *from, const char *to,
                      struct error *err) {
    AUTO_FD int in = file_open(backup->from, from, O_RDONLY | O_DIRECTORY, err);
    if (in < 0)
        return err->kind == ERR_NOT_FOUND;
    AUTO_FD int out =
        file_remove_tree(backup->to, to, err) ? file_make_folder(backup->to, to, err) : -1;
    return out >= 0 && file_walk(in, FILE_MAX_DEPTH, copy_entry, &out, err);
}

/* A seal is on record just before its folder moves, so live/ is tried first. */
static bool copy_sessions(const struct backup *backup, const struct audit_replay *history,
                          struct error *err) {
    const char *id;
    json_t *entry;
    json_object_foreach (history->seals, id, entry) {
        AUTO_FREE char *place = memory_format(AUDIT_SESSIONS "/%s", id),
                       *live = memory_format("live/%s", id);
        bool ok =
            json_object_get(history->erasures, id)
                ? file_remove_tree(backup->to, place, err)
                : faccessat(backup->to, place, F_OK, 0) == 0 ||
                      (copy_tree(backup, live, place, err) && copy_tree(backup, place, place, err));
        if (!ok)
            return false;
    }
    return true;
}

/* IDENTITY/CONTEXT/NUMBER: a version that is pruned loses its jar first. */
static bool drop_partial_version(void *user, const struct file_entry *entry, struct error *err) {
    const struct backup *backup = user;
    int64_t number = 0;
    AUTO_FREE char *jar = memory_format("profiles/%s/" PROFILE_FOLDER_JAR, entry->path);
    if (!S_ISDIR(entry->stat.st_mode) || strchr(entry->path, '/') == strrchr(entry->path, '/'))
        return true;
    return (text_to_number(span_of(entry->name), 1, INT32_MAX, &number) &&
            faccessat(backup->from, jar, F_OK, 0) == 0) ||
           file_remove_tree(entry->dir_fd, entry->name, err);
}

static bool copy_profiles(struct backup *backup, struct error *err) {
    AUTO_FD int copy = copy_tree(backup, "profiles", "profiles", err)
                           ? file_make_folder(backup->to, "profiles", err)
                           : -1;
    return copy >= 0 && file_walk(copy, 3, drop_partial_version, backup, err);
}

/* The index is replaced whole, and a package stays for as long as the index names it. */
static bool copy_extensions(const struct backup *backup, struct error *err) {
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_FD int index = file_open(backup->from, EXTENSIONS_INDEX, O_RDONLY, err);
        struct stat status;
        if (index < 0)
            return err->kind == ERR_NOT_FOUND;
        if (!copy_tree(backup, "extensions", "extensions", err))
            return false;
        if (fstat(index, &status) == 0 && status.st_nlink)
            return true;
    }
    return error_set(err, ERR_CONFLICT, "the extensions kept changing; try again");
}

static bool copy_records(const struct backup *backup, struct error *err) {
    /* The head before the log, which only grows. */
    static const char *const files[] = {AUDIT_HEAD, AUDIT_LOG, DATA_SERVER_KEY, DATA_PUBLIC_KEY,
                                        DATA_ADMIN_KEY};
    if (!catalog_copy(backup->from_path, backup->to_path, err))
        return false;
    for (size_t i = 0; i < COUNT(files); i++)
        if (!copy_file(backup->from, backup->to, files[i], err))
            return false;
    return copy_tree(backup, TRUST_RETIRED, TRUST_RETIRED, err);
}

static bool copy_round(struct backup *backup, struct error *err) {
    AUTO_HISTORY struct audit_replay history = {0};
    struct trust trust = {0};
    json_decref(take_json(&backup->report));
    if (copy_records(backup, err) && audit_replay_read(&history, backup->to_path, err) &&
        copy_sessions(backup, &history, err) &&
        catalog_restore_align(backup->to_path, backup->to, &history, err) &&
        trust_add_data_folder(&trust, backup->to_path, err))
        backup->report = audit_check(backup->to_path, &trust, NULL, err);
    return backup->report != NULL;
}

/* Ends early if a round changes nothing in the log: what is wrong then is wrong in the original. */
static bool copy_all(struct backup *backup, struct error *err) {
    for (int round = 0; round < ROUNDS && !json_bool_or(backup->report, "ok", false); round++) {
        int64_t entries = json_int_or(backup->report, "entries", 0);
        if (!copy_round(backup, err))
            return false;
        if (entries == json_int_or(backup->report, "entries", 0))
            break;
    }
    return copy_profiles(backup, err) && copy_extensions(backup, err);
}

static bool back_up(struct invocation *call, struct error *err) {
    AUTO_FREE char *usual = settings_data_folder();
    const char *path = flag_text(call, "data") ?: usual;
    AUTO_FREE char *target = memory_text(call->args[0]);
    for (size_t len = strlen(target); len > 1 && target[len - 1] == '/';)
        target[--len] = '\0';
    AUTO_FREE char *draft = memory_format("%s.partial", target);
    AUTO_FD int from = open(path ?: "", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (data_folder_is_node(from))
        return error_set(err, ERR_CONFLICT,
                         "%s is a node's folder, which holds only a part of its fleet; back up the "
                         "bucket, and the folder of fleet.secrets",
                         path);
    if (from < 0 || faccessat(from, DATA_SERVER_KEY, R_OK, 0) < 0)
        return error_set(
            err, ERR_NOT_FOUND,
            "cannot read a data folder at %s: %m; name it with --data, and run this as its owner",
            path ?: "");
    if (access(target, F_OK) == 0)
        return error_set(err, ERR_CONFLICT, "%s exists; name a new folder", target);
    AUTO_FD int to = mkdir(draft, 0700) == 0 ? open(draft, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (to < 0)
        return error_set(err, ERR_SYSTEM, "cannot make %s: %m; remove it, or name another folder",
                         draft);
    struct backup backup = {path, draft, from, to, NULL};
    bool ok = copy_all(&backup, err) &&
              ((syncfs(to) == 0 && rename(draft, target) == 0 && syncfs(to) == 0) ||
               error_set(err, ERR_SYSTEM, "cannot finish %s: %m", target));
    json_auto_t *report = backup.report;
    if (!ok)
        return error_prefix(err, "%s is incomplete", draft);
    if (json_bool_or(report, "ok", false))
        output_line(stdout, "OK  %s holds %lld sessions, and the server's keys; keep it private.",
                    target, (long long)json_int_or(report, "sessions", 0));
    return evidence_cli_judge(call, "the backup", report, err);
}

static const struct flag backup_flags[] = {{"data", "DIR", .help = "the data folder"}, {0}};

const struct command backup_commands[] = {
    {"backup", "DIR", "Copy the data folder to a new folder, also while the server runs", 1, 1,
     backup_flags, .run = back_up},
    {0},
};
