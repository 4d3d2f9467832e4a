#include "orchestrator/session/files.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "identity/policy/file_rules.h"
#include "orchestrator/session/refusals.h"
#include "recorder/evidence/bag.h"

void files_name(struct kept_file *file, const char *kind, struct span name) {
    *file = (struct kept_file){.kind = kind, .id = {kind[0]}, .copy = FILE_COPY_NONE};
    crypto_random_hex(file->id + 1, 11);
    json_auto_t *clean = json_clean_span(name, 255);
    TEXT_SET(file->name, json_string_value(clean));
    const char *dot = strrchr(file->name, '.');
    char extension[9] = "";
    span_copy(span_of(dot ? dot + 1 : NULL), extension, sizeof extension);
    text_lower(extension);
    bool plain =
        *extension && !extension[strspn(extension, "abcdefghijklmnopqrstuvwxyz0123456789")];
    snprintf(file->path, sizeof file->path, BAG_FILES "/%s.%s", file->id,
             plain ? extension : "bin");
}

/* One byte past the policy's limit is enough to refuse it. */
static bool copy_more(struct kept_file *file, const json_t *policy, int folder, int fd,
                      int64_t size, struct error *err) {
    AUTO_FREE char *section = memory_format("%ss", file->kind);
    int64_t limit = file_rules_max_bytes(policy, section);
    return folder >= 0 &&
           file_copy_extend(&file->copy, folder, fd, size <= limit ? size : limit + 1, err) &&
           file_rules_admit_size(policy, section, file->copy.size, err);
}

bool files_begin_keeping(struct kept_file *file, const json_t *policy, int fd, struct error *err) {
    AUTO_FD int folder = file_make_folder(SESSION_FOLDER_FD, BAG_FILES, err);
    lseek(fd, file->copy.size, SEEK_SET);
    return copy_more(file, policy, folder, fd, INT64_MAX, err);
}

static bool finish_keeping(struct kept_file *file, const json_t *policy, int folder,
                           struct error *err) {
    AUTO_FREE char *section = memory_format("%ss", file->kind);
    int fd = file->copy.fd;
    file->size = file->copy.size;
    file->digest = crypto_digest_finish(&file->copy.hash);
    if (!file_rules_admit_content(policy, section, file->is_nameless ? NULL : file->name, fd,
                                  err) ||
        !file_link(fd, folder, file->path + sizeof BAG_FILES, err))
        return false;
    /* On disk before the log names it. */
    if (fsync(fd) < 0 || fsync(folder) < 0)
        return error_set(err, ERR_SYSTEM, "cannot write it: %m");
    return file_sync(SESSION_FOLDER_FD, BAG_DATA, O_DIRECTORY, err);
}

bool files_keep(struct kept_file *file, const json_t *policy, int fd, int64_t size,
                struct error *err) {
    AUTO_FD int folder = file_make_folder(SESSION_FOLDER_FD, BAG_FILES, err);
    if (file->copy.size)
        file_copy_resume(&file->copy, fd);
    bool ok =
        copy_more(file, policy, folder, fd, size, err) && finish_keeping(file, policy, folder, err);
    file_copy_clear(&file->copy);
    return ok;
}

bool files_keep_bytes(struct kept_file *file, const json_t *policy, struct span content,
                      struct error *err) {
    AUTO_FD int folder = file_make_folder(SESSION_FOLDER_FD, BAG_FILES, err);
    bool ok = folder >= 0 && file_copy_add(&file->copy, folder, content, err) &&
              finish_keeping(file, policy, folder, err);
    file_copy_clear(&file->copy);
    return ok;
}

void files_announce(struct session *session, const struct kept_file *file,
                    const struct action *action, const json_t *url) {
    AUTO_FREE char *type = memory_format("%s.start", file->kind);
    session_log(
        session, &(struct action){action->actor, action->key, action->source, type},
        json_pack("{so* ss ss}", "url", json_deep_copy(url), "id", file->id, "name", file->name));
}

json_t *files_record(struct session *session, const struct kept_file *file,
                     const struct action *action, json_t *fields, const struct error *failure) {
    bool by_rule = failure && (failure->kind == ERR_DENIED || failure->kind == ERR_TOO_LARGE);
    json_auto_t *entry =
        json_pack("{ss ss ss sI ss? ss so* ss*}", "id", file->id, "kind", file->kind, "name",
                  file->name, "size", (json_int_t)file->size, "sha256",
                  file->digest.hex[0] ? file->digest.hex : NULL, "verdict",
                  by_rule   ? "deny"
                  : failure ? "failed"
                            : "allow",
                  "reason", json_clean(failure ? failure->message : NULL), "path",
                  failure ? NULL : file->path);
    if (failure)
        unlinkat(SESSION_FOLDER_FD, file->path, 0);
    if (by_rule) {
        AUTO_FREE char *text = memory_format("Vitrine: the %s of \"%s\" was refused: %s",
                                             file->kind, file->name, failure->message);
        refusals_note_file(session->refusals, text);
    }
    json_object_update(fields, entry);
    json_object_del(fields, "kind");
    if (!session_log(session, action, fields))
        return NULL;
    if (failure && session->files_not_kept++ >= BAG_MAX_FILES_NOT_KEPT)
        return NULL;
    return json_array_append(session->files, entry) == 0 ? entry : NULL;
}
