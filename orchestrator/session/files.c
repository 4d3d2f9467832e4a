#include "orchestrator/session/files.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "recorder/bag.h"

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

struct copy {
    int fd;
    int64_t size;
    crypto_hash_sha256_state hash;
};

static bool copy_piece(void *user, struct span piece, struct error *err) {
    struct copy *copy = user;
    crypto_digest_add(&copy->hash, piece);
    copy->size += (int64_t)piece.len;
    return file_write_all(copy->fd, piece, err);
}

bool files_keep(struct kept_file *file, int fd, struct error *err) {
    AUTO_FD int folder = file_make_folder(SESSION_FOLDER_FD, BAG_FILES, err);
    AUTO_FD int out =
        folder < 0 ? -1
                   : file_open(SESSION_FOLDER_FD, file->path, O_WRONLY | O_CREAT | O_EXCL, err);
    struct copy copy = {.fd = out};
    crypto_hash_sha256_init(&copy.hash);
    if (out < 0 || !file_pour(fd, copy_piece, &copy, err)) {
        unlinkat(SESSION_FOLDER_FD, file->path, 0);
        return false;
    }
    file->size = copy.size;
    file->digest = crypto_digest_finish(&copy.hash);
    return true;
}

bool files_record(struct session *session, const struct kept_file *file,
                  const struct action *action, json_t *fields, const char *verdict,
                  const char *why) {
    json_auto_t *entry =
        json_pack("{ss ss ss sI ss? ss so* ss*}", "id", file->id, "kind", file->kind, "name",
                  file->name, "size", (json_int_t)file->size, "sha256",
                  file->digest.hex[0] ? file->digest.hex : NULL, "verdict", verdict, "reason",
                  json_clean(why), "path", text_equals(verdict, "allow") ? file->path : NULL);
    json_object_update(fields, entry);
    json_object_del(fields, "kind");
    return session_log(session, action, fields) && json_array_append(session->files, entry) == 0;
}
