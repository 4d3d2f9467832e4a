#include "orchestrator/cli/bridge/transfer.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "identity/policy/file_rules.h"
#include "orchestrator/cli/client.h"
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#define STAGED "/tmp/.uploads/"
#define DOWNLOADED "/downloads/"
#define FOLDER_DEPTH (FILE_MAX_DEPTH - 2) /* the session puts two names in front */
#define MAX_NAMESAKES 1000

/* `place` is its path within a folder that is uploaded, or NULL. */
static json_t *stage(const char *session, const char *local, const char *place, struct error *err) {
    AUTO_FREE char *route = client_path("/v1/sessions/%s/uploads", session);
    return client_fetch(
        (struct client_request){
            .method = "POST", .path = route, .upload = local, .upload_place = place},
        err);
}

/* It refuses links, because one could lead to a file that the client has not named. */
static bool list_entry(void *files, const struct file_entry *entry, struct error *err) {
    int depth = 1;
    for (const char *at = entry->path; *at; at++)
        depth += *at == '/';
    if (S_ISDIR(entry->stat.st_mode))
        return depth < FOLDER_DEPTH ||
               error_set(err, ERR_LIMIT, "%.300s is nested too deeply; upload it by itself",
                         entry->path);
    if (!S_ISREG(entry->stat.st_mode))
        return error_set(err, ERR_INVALID,
                         "%.300s is a link or a special file; put a copy of its content there",
                         entry->path);
    if (json_array_size(files) == FILE_RULES_MAX_FILES)
        return error_set(err, ERR_LIMIT, "it has more than %d files; pack them into an archive",
                         FILE_RULES_MAX_FILES);
    return json_array_append_new(files, json_string(entry->path)) == 0 ||
           error_set(err, ERR_INVALID, "a file's name is not UTF-8; rename it");
}

static bool upload_folder(const char *session, json_t *path, struct error *err) {
    AUTO_FREE char *local = realpath(json_string_value(path), NULL);
    AUTO_FD int fd = local ? open(local, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    json_auto_t *files = json_array();
    if (fd < 0)
        return error_set(err, ERR_NOT_FOUND, "cannot read %.300s: %m", json_string_value(path));
    if (!file_walk(fd, FOLDER_DEPTH, list_entry, files, err))
        return error_prefix(err, "the folder %.200s", local);
    if (!json_array_size(files))
        return error_set(err, ERR_INVALID, "the folder %.300s has no files", local);
    char unique[17];
    crypto_random_hex(unique, sizeof unique - 1);
    AUTO_FREE char *top = memory_format("%s%s", unique, strrchr(local, '/'));
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *inner = json_string_value(json_array_get(files, i));
        AUTO_FREE char *from = memory_format("%s/%s", local, inner);
        AUTO_FREE char *place = memory_format("%s/%s", top, inner);
        json_auto_t *file = stage(session, from, place, err);
        if (!file)
            return error_prefix(err, "%.200s", inner);
    }
    AUTO_FREE char *remote = memory_format(STAGED "folders/%s", top);
    return json_string_set(path, remote) == 0;
}

static bool upload(const char *session, json_t *path, struct error *err) {
    const char *local = json_string_value(path);
    struct stat status;
    if (!local || strlen(local) != json_string_length(path))
        return error_set(err, ERR_INVALID, "files: each must be a path");
    if (stat(local, &status) < 0 || access(local, R_OK) < 0)
        return text_starts(local, STAGED) || text_starts(local, DOWNLOADED) ||
               error_set(err, ERR_NOT_FOUND, "cannot read %.300s: %m", local);
    if (S_ISDIR(status.st_mode))
        return upload_folder(session, path, err);
    if (!S_ISREG(status.st_mode))
        return error_set(err, ERR_INVALID, "%.300s is neither a file nor a folder", local);
    json_auto_t *file = stage(session, local, NULL, err);
    const char *name = strrchr(json_text_or(file, "browserPath", "/"), '/');
    AUTO_FREE char *remote =
        memory_format(STAGED "%s%s", json_text_or(file, "id", ""), name ? name : "");
    return file && json_string_set(path, remote) == 0;
}

bool transfer_uploads(const char *session, json_t *paths, struct error *err) {
    for (size_t i = 0; i < json_array_size(paths); i++)
        if (!upload(session, json_array_get(paths, i), err))
            return false;
    return true;
}

static bool write_piece(void *fd, struct span piece, struct error *err) {
    return file_write_all(*(int *)fd, piece, err);
}

/* As a browser does: report.pdf, then report (1).pdf. */
static json_t *give_name(int folder_fd, const char *folder, const char *draft, const char *wanted,
                         struct error *err) {
    char name[240];
    text_file_name(wanted, name, sizeof name);
    if (name[0] == '.')
        name[0] = '_';
    int stem = strrchr(name, '.') ? (int)(strrchr(name, '.') - name) : (int)strlen(name);
    for (int i = 0; i < MAX_NAMESAKES; i++) {
        AUTO_FREE char *next =
            i ? memory_format("%.*s (%d)%s", stem, name, i, name + stem) : memory_text(name);
        /* Network file systems lack the first, and FAT the second. */
        if (renameat2(folder_fd, draft, folder_fd, next, RENAME_NOREPLACE) == 0 ||
            (errno == EINVAL && linkat(folder_fd, draft, folder_fd, next, 0) == 0))
            return json_sprintf("%s/%s", folder, next);
        if (errno != EEXIST)
            break;
    }
    error_set(err, ERR_SYSTEM, "cannot name it in %.300s: %m", folder);
    return NULL;
}

json_t *transfer_download(const char *session, const char *file_id, const char *folder,
                          const char *name, struct error *err) {
    char draft[32] = ".vitrine-";
    crypto_random_hex(draft + strlen(draft), 16);
    if (!file_make_path(folder, err))
        return NULL;
    AUTO_FD int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FD int fd = folder_fd < 0
                         ? -1
                         : openat(folder_fd, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0) {
        error_set(err, ERR_SYSTEM, "cannot write in %.300s: %m", folder);
        return NULL;
    }
    AUTO_FREE char *route = client_path("/v1/sessions/%s/files/%s", session, file_id);
    struct client_request request = {
        .method = "GET", .path = route, .sink = write_piece, .user = &fd};
    bool whole = client_stream(&request, err);
    if (whole && close(take_fd(&fd)) < 0)
        whole = error_set(err, ERR_SYSTEM, "cannot write it: %m");
    json_t *path = whole ? give_name(folder_fd, folder, draft, name, err) : NULL;
    unlinkat(folder_fd, draft, 0);
    return path;
}
