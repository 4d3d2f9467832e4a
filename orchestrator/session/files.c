#include "orchestrator/session/files.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "identity/file_rules.h"
#include "recorder/bag.h"

#define WRITE_OUT_BYTES ((int64_t)16 << 20)

void files_name(struct kept_file *file, const char *kind, struct span name) {
    *file = (struct kept_file){.kind = kind, .id = {kind[0]}};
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

static bool copy(struct kept_file *file, const json_t *policy, int from, int to, int64_t size,
                 struct error *err) {
    AUTO_FREE char *section = memory_format("%ss", file->kind);
    struct sha256_ctx hash;
    sha256_init(&hash);
    char piece[64 * KIB];
    int64_t done = 0;
    for (ssize_t n = 1; n > 0 && done < size; done += n) {
        n = read(from, piece,
                 size - done < (int64_t)sizeof piece ? (size_t)(size - done) : sizeof piece);
        if (n < 0)
            return error_set(err, ERR_SYSTEM, "cannot read it: %m");
        crypto_digest_add(&hash, (struct span){piece, (size_t)n});
        if (!file_rules_admit_size(policy, section, done + n, err) ||
            !file_write_all(to, (struct span){piece, (size_t)n}, err))
            return false;
        if ((done + n) / WRITE_OUT_BYTES >
            done / WRITE_OUT_BYTES) /* so that fsync finds little left */
            sync_file_range(to, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    file->size = done;
    file->digest = crypto_digest_finish(&hash);
    return file_rules_admit_content(policy, section, file->name, to, err);
}

bool files_keep(struct kept_file *file, const json_t *policy, int fd, int64_t size,
                struct error *err) {
    AUTO_FD int folder = file_make_folder(SESSION_FOLDER_FD, BAG_FILES, err);
    AUTO_FD int out =
        folder < 0 ? -1 : file_open(SESSION_FOLDER_FD, file->path, O_RDWR | O_CREAT | O_EXCL, err);
    if (out < 0 || !copy(file, policy, fd, out, size, err))
        return false;
    /* On disk before the log names it. */
    if (fsync(out) < 0 || fsync(folder) < 0)
        return error_set(err, ERR_SYSTEM, "cannot write it: %m");
    return file_sync(SESSION_FOLDER_FD, BAG_DATA, O_DIRECTORY, err);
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
    json_object_update(fields, entry);
    json_object_del(fields, "kind");
    if (!session_log(session, action, fields))
        return NULL;
    if (failure && session->files_not_kept++ >= BAG_MAX_FILES_NOT_KEPT)
        return NULL;
    return json_array_append(session->files, entry) == 0 ? entry : NULL;
}
