#include "orchestrator/session/files/file_log.h"

#include "base/memory.h"
#include "recorder/evidence/bag.h"

struct file_log {
    struct journal *journal;
    struct refusals *refusals;
    json_t *list;
    int64_t not_kept; /* how many were refused or failed */
};

void file_log_start(struct file_log *log, const struct kept_file *file, const struct action *action,
                    json_t *url) {
    AUTO_FREE char *type = memory_format("%s.start", file->kind);
    journal_write(log->journal, &(struct action){action->actor, action->key, action->source, type},
                  json_pack("{sO* ss ss}", "url", url, "id", file->id, "name", file->name));
}

static bool is_refusal(const struct error *failure) {
    return failure && (failure->kind == ERR_DENIED || failure->kind == ERR_TOO_LARGE);
}

static json_t *describe(const struct kept_file *file, const struct error *failure) {
    json_t *entry = json_pack("{ss ss ss sI ss?}", "id", file->id, "kind", file->kind, "name",
                              file->name, "size", (json_int_t)file->size, "sha256",
                              file->digest.hex[0] ? file->digest.hex : NULL);
    if (failure) {
        json_put(entry, "verdict", json_string(is_refusal(failure) ? "deny" : "failed"));
        json_put(entry, "reason", json_clean(failure->message));
    } else {
        json_put(entry, "verdict", json_string("allow"));
        json_put(entry, "path", json_string(file->path));
    }
    return entry;
}

json_t *file_log_finish(struct file_log *log, const struct kept_file *file,
                        const struct action *action, json_t *url, const struct error *failure) {
    json_auto_t *entry = describe(file, failure);
    if (failure)
        unlinkat(SESSION_FOLDER_FD, file->path, 0);
    if (is_refusal(failure)) {
        AUTO_FREE char *text = memory_format("Vitrine: the %s of \"%s\" was refused: %s",
                                             file->kind, file->name, failure->message);
        refusals_note_file(log->refusals, text);
    }
    json_t *fields = json_pack("{sO*}", "url", url);
    json_object_update(fields, entry);
    json_object_del(fields, "kind");
    if (!journal_write(log->journal, action, fields))
        return NULL;
    if (failure && log->not_kept++ >= BAG_MAX_FILES_NOT_KEPT)
        return NULL;
    return json_array_append(log->list, entry) == 0 ? entry : NULL;
}

json_t *file_log_list(const struct file_log *log) {
    return log->list;
}

struct file_log *file_log_new(struct journal *journal, struct refusals *refusals) {
    struct file_log *log = memory_new(sizeof *log);
    *log = (struct file_log){journal, refusals, .list = json_array()};
    return log;
}

static void destroy(void *user) {
    struct file_log *log = user;
    json_decref(log->list);
    free(log);
}

const struct part file_log_part = {.free = destroy};
