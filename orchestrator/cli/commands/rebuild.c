/* `vitrine catalog rebuild`: a new catalog from the files and the audit log. It takes the old one's
 * place only once it is whole. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/cli/output.h"
#include "orchestrator/data/catalog/catalog_restore.h"
#include "orchestrator/data/data_folder.h"
#include "orchestrator/data/settings.h"
#include "recorder/evidence/audit_check.h"
#include "recorder/evidence/audit_head.h"

#include <errno.h>

#define DRAFT "catalog.draft"

static const char *const endings[] = {"", "-wal", "-shm"};

static bool write_draft(const struct data_folder *data, const struct audit_replay *history,
                        json_t *unreadable, struct error *err) {
    for (size_t i = 0; i < COUNT(endings); i++) {
        AUTO_FREE char *name = memory_format(DRAFT "%s", endings[i]);
        unlinkat(data->fd, name, 0);
    }
    return catalog_restore_rebuild(data, DRAFT, history, unreadable, err);
}

static bool put_on_record(const struct data_folder *data, const struct audit_replay *history,
                          struct error *err) {
    AUTO_FD int fd = file_open(data->fd, AUDIT_LOG, O_WRONLY, err);
    struct action_log log;
    action_log_init(&log, fd, &history->chain);
    log.signer = &data->signing;
    return fd >= 0 &&
           action_log_append(&log, &(struct action){"system", NULL, "server", "catalog.rebuild"},
                             clock_wall_ms(), -1, NULL, err) &&
           ((ftruncate(fd, log.size) == 0 && fsync(fd) == 0) ||
            error_set(err, ERR_SYSTEM, "cannot write the audit log: %m"));
}

static bool swap_in(int data_fd, struct error *err) {
    long long now = clock_wall_ms() / 1000;
    for (size_t i = 0; i < COUNT(endings); i++) {
        AUTO_FREE char *old = memory_format(CATALOG_FILE "%s", endings[i]);
        AUTO_FREE char *aside = memory_format("catalog-until-%lld.sqlite%s", now, endings[i]);
        if (renameat(data_fd, old, data_fd, aside) < 0 && errno != ENOENT)
            return error_set(err, ERR_SYSTEM, "cannot move %s aside: %m", old);
    }
    return (fsync(data_fd) == 0 && renameat(data_fd, DRAFT, data_fd, CATALOG_FILE) == 0 &&
            fsync(data_fd) == 0) ||
           error_set(err, ERR_SYSTEM, "cannot put the new catalog in place: %m");
}

static void report(const struct audit_replay *history, const json_t *unreadable) {
    const char *name, *secret;
    json_t *entry, *value;
    size_t index;
    size_t holds = 0;
    json_object_foreach (history->holds, name, entry)
        holds += json_array_size(entry);
    printf("The catalog is rebuilt. Identities: %zu. Holds: %zu. Erasures: %zu.\n",
           json_object_size(history->policies), holds, json_object_size(history->erasures));
    json_object_foreach (history->keys, name, entry)
        if (!text_equals(name, "admin"))
            output_line(stdout, "The key %s is revoked; if it was in use, create another.", name);
    json_object_foreach (history->policies, name, entry)
        if (!json_at(entry, "policy"))
            output_line(stdout, "The identity %s allows nothing; apply its policy again.", name);
    json_object_foreach (history->secrets, name, entry)
        json_object_foreach (entry, secret, value)
            output_line(stdout, "The secret %s of %s is lost; set it again.", secret, name);
    json_array_foreach (unreadable, index, value)
        output_line(stdout, "sessions/%s is damaged, and is left out; restore it from a backup.",
                    json_string_value(value));
    puts("Apply again any policy that had a proxy's password written in it.");
}

/* What was cut off may have been a hold. */
static bool check_end(int data_fd, const char *path, struct error *err) {
    struct trust trust = {0};
    struct audit_head head;
    AUTO_FD int log = file_open(data_fd, AUDIT_LOG, O_RDONLY, err);
    return log >= 0 && trust_add_data_folder(&trust, path, err) &&
           (!audit_head_read(data_fd, &trust, &head, err) || audit_head_is_in(&head, log, err) ||
            error_set(err, ERR_CONFLICT, AUDIT_LOG " %s. " AUDIT_HEAD_REMEDY, err->message));
}

static bool rebuild(struct invocation *call, struct error *err) {
    AUTO_FREE char *usual = settings_data_folder();
    const char *path = flag_text(call, "data") ?: usual;
    struct stat status;
    if (!path || stat(path, &status) < 0)
        return error_set(err, ERR_NOT_FOUND, "there is no data folder; name it with --data");
    if (status.st_uid != geteuid())
        return error_set(err, ERR_DENIED,
                         "the server could not use the result; run this as the user who owns %s",
                         path);
    AUTO_FD int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (data_folder_is_node(folder))
        return error_set(err, ERR_CONFLICT,
                         "%.300s is a node's folder, and a node gets its catalog from the bucket; "
                         "start it on an empty folder, and keep this one for any session in "
                         "sessions/ that was not uploaded",
                         path);
    struct data_folder data;
    AUTO_HISTORY struct audit_replay history = {0};
    json_auto_t *unreadable = json_array();
    if (!data_folder_open(&data, path, NULL, err) || !audit_replay_read(&history, path, err) ||
        !write_draft(&data, &history, unreadable, err) || !check_end(data.fd, path, err) ||
        !put_on_record(&data, &history, err) || !swap_in(data.fd, err))
        return false;
    report(&history, unreadable);
    return true;
}

static const struct flag rebuild_flags[] = {{"data", "DIR", .help = "the data folder"}, {0}};

const struct command rebuild_commands[] = {
    {"catalog rebuild", "", "Replace a lost catalog; API keys and secrets do not come back",
     .flags = rebuild_flags, .run = rebuild},
    {0},
};
