#include "orchestrator/session/files/kept_file.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/wire/descriptors.h"
#include "recorder/evidence/bag.h"

void kept_file_init(struct kept_file *file, const char *kind, struct span name) {
    *file = (struct kept_file){.kind = kind, .id = {kind[0]}, .copy = FILE_COPY_NONE};
    crypto_random_hex(file->id + 1, 11);
    json_auto_t *clean = json_clean_span(name, 255);
    TEXT_SET(file->name, json_string_value(clean));
    const char *dot = strrchr(file->name, '.');
    char extension[9] = "";
    span_copy(span_of(dot ? dot + 1 : NULL), extension, sizeof extension);
    text_lower(extension);
    bool is_plain =
        *extension && !extension[strspn(extension, "abcdefghijklmnopqrstuvwxyz0123456789")];
    snprintf(file->path, sizeof file->path, BAG_FILES "/%s.%s", file->id,
             is_plain ? extension : "bin");
}

/* One byte past the policy's limit is enough to refuse the file. */
static bool copy_rest(struct kept_file *file, const struct file_rules *rules, int folder, int fd,
                      struct error *err) {
    return file_copy_extend(&file->copy, folder, fd, rules->max_bytes + 1, err) &&
           file_rules_allow_size(rules, file->copy.size, err);
}

bool kept_file_begin(struct kept_file *file, const struct file_rules *rules, int fd,
                     struct error *err) {
    AUTO_FD int folder = file_make_folder(SESSION_FOLDER_FD, BAG_FILES, err);
    if (folder < 0)
        return false;
    lseek(fd, file->copy.size, SEEK_SET);
    return copy_rest(file, rules, folder, fd, err);
}

static bool finish_copy(struct kept_file *file, const struct file_rules *rules, int folder,
                        struct error *err) {
    int fd = file->copy.fd;
    file->size = file->copy.size;
    file->digest = crypto_digest_finish(&file->copy.hash);
    if (!file_rules_allow_content(rules, file->is_nameless ? NULL : file->name, fd, err))
        return false;
    if (!file_link(fd, folder, file->path + sizeof BAG_FILES, err))
        return false;
    /* The file has to be on the disk before the log names it. */
    if (fsync(fd) < 0 || fsync(folder) < 0)
        return error_set(err, ERR_SYSTEM, "cannot write it: %m");
    return file_sync(SESSION_FOLDER_FD, BAG_DATA, O_DIRECTORY, err);
}

bool kept_file_keep(struct kept_file *file, const struct file_rules *rules, int fd,
                    struct error *err) {
    AUTO_FD int folder = file_make_folder(SESSION_FOLDER_FD, BAG_FILES, err);
    if (file->copy.size)
        file_copy_resume(&file->copy, fd);
    bool ok = folder >= 0 && copy_rest(file, rules, folder, fd, err) &&
              finish_copy(file, rules, folder, err);
    file_copy_clear(&file->copy);
    return ok;
}

bool kept_file_keep_bytes(struct kept_file *file, const struct file_rules *rules,
                          struct span content, struct error *err) {
    AUTO_FD int folder = file_make_folder(SESSION_FOLDER_FD, BAG_FILES, err);
    bool ok = folder >= 0 && file_copy_add(&file->copy, folder, content, err) &&
              finish_copy(file, rules, folder, err);
    file_copy_clear(&file->copy);
    return ok;
}
