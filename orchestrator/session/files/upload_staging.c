#include "orchestrator/session/files/upload_staging.h"

#include "base/memory.h"
#include "base/multipart.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/wire/messages.h"

#include <sys/mman.h>

struct upload_staging {
    struct session *session;
    struct server_channel *server;
    struct file_log *log;
    struct upload_checker *checker;
    struct attachments *attachments;
};

struct upload {
    struct upload_staging *staging;
    json_t *message;
    struct action action;
    struct kept_file file;
    char folder[KIB], staged_name[256]; /* where it is, below ATTACHMENTS_STAGED */
    bool has_own_path;
    struct span body, content; /* the mapped form, and the file in it */
};

/* Each part of the path has to be a safe name already, so that it cannot lead out of the folder. */
static bool split_path(struct upload *upload, struct span path) {
    AUTO_BYTES struct bytes folder = {.limit = sizeof upload->folder - 1};
    struct error too_long;
    bytes_add(&folder, SPAN(ATTACHMENTS_TREES), &too_long);
    for (int depth = 0; path.data; depth++) {
        char part[256];
        if (depth == FILE_MAX_DEPTH || !span_copy(span_cut(&path, '/'), part, sizeof part))
            return false;
        text_file_name(part, upload->staged_name, sizeof upload->staged_name);
        if (!text_equals(part, upload->staged_name))
            return false;
        if (path.data && !bytes_format(&folder, &too_long, "/%s", part))
            return false;
    }
    TEXT_SET(upload->folder, folder.data);
    return true;
}

static bool name_file(struct upload *upload, struct span name, struct span path,
                      struct error *err) {
    upload->has_own_path = path.data != NULL;
    if (!upload->has_own_path) {
        /* Its folder is named by its id, so that a later file of the same name leaves it alone. */
        kept_file_init(&upload->file, "upload", name);
        TEXT_SET(upload->folder, upload->file.id);
        text_file_name(upload->file.name, upload->staged_name, sizeof upload->staged_name);
        return true;
    }
    if (!split_path(upload, path))
        return error_set(err, ERR_INVALID,
                         "path: write it as in site/css/main.css, with at most %d parts and "
                         "without . or ..",
                         FILE_MAX_DEPTH);
    kept_file_init(&upload->file, "upload", span_of(upload->staged_name));
    return true;
}

static bool read_form(struct upload *upload, struct error *err) {
    struct multipart form;
    struct span name = {0}, path = {0};
    int files = 0;
    if (!multipart_begin(&form, json_text_at(upload->message, "contentType"), upload->body, err))
        return false;
    while (multipart_next(&form)) {
        if (span_equals(form.name, "path"))
            path = form.content;
        if (span_equals(form.name, "file") && form.filename.len) {
            files++;
            name = form.filename;
            upload->content = form.content;
        }
    }
    if (!form.done || files != 1)
        return error_set(err, ERR_INVALID,
                         "send one whole file, with its name, as the multipart field \"file\"");
    return name_file(upload, name, path, err);
}

static bool open_spool(void *user, struct error *err) {
    struct upload *upload = user;
    const char *spool = json_text_or(upload->message, "spool", "");
    AUTO_FD int fd = file_open(SESSION_FOLDER_FD, spool, O_RDONLY, err);
    unlinkat(SESSION_FOLDER_FD, spool, 0);
    if (fd < 0)
        return false;
    off_t len = lseek(fd, 0, SEEK_END);
    char *body = len > 0 ? mmap(NULL, (size_t)len, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    if (body == MAP_FAILED)
        return error_set(err, ERR_INVALID,
                         "the body is empty; send the file as the multipart field \"file\"");
    upload->body = (struct span){body, (size_t)len};
    return read_form(upload, err);
}

static void unmap(struct upload *upload) {
    if (upload->body.data)
        munmap((void *)upload->body.data, upload->body.len);
    upload->body = (struct span){0};
}

static int make_folder(const struct upload *upload, struct error *err) {
    int tmp = sandbox_handle(upload->staging->session->sandbox, HANDLE_TMP);
    AUTO_FD int staged = file_make_folder(tmp, ATTACHMENTS_STAGED, err);
    return staged < 0 ? -1 : file_make_folder(staged, upload->folder, err);
}

static bool write_to_sandbox(const struct upload *upload, struct error *err) {
    AUTO_FD int folder = make_folder(upload, err);
    AUTO_FD int fd =
        folder < 0 ? -1 : file_open(folder, upload->staged_name, O_WRONLY | O_CREAT | O_EXCL, err);
    if (fd < 0)
        return error_set(err, ERR_CONFLICT, "its path is taken already; use another");
    if (file_write_all(fd, upload->content, err))
        return true;
    unlinkat(folder, upload->staged_name, 0);
    return error_set(err, ERR_LIMIT, "the sandbox has no room for it; use a new session");
}

static bool check_and_stage(void *user, struct error *err) {
    struct upload *upload = user;
    bool ok = upload_checker_keep(upload->staging->checker, &upload->file, upload->content, err) &&
              write_to_sandbox(upload, err);
    unmap(upload);
    return ok;
}

static void upload_free(struct upload *upload) {
    unmap(upload);
    json_decref(upload->message);
    free(upload);
}

static void offer(const struct upload *upload, json_t *listed) {
    AUTO_FREE char *path = memory_format(SANDBOX_TMP "/" ATTACHMENTS_STAGED "/%s/%s",
                                         upload->folder, upload->staged_name);
    AUTO_FREE char *by_name =
        memory_format(SANDBOX_TMP "/" ATTACHMENTS_STAGED "/%s", upload->staged_name);
    const char *alias = upload->has_own_path ? path : by_name;
    attachments_offer(upload->staging->attachments, &upload->file, path, alias);
    server_channel_answer(upload->staging->server, upload->message,
                          json_pack("{sO ss}", "file", listed, "browserPath", alias));
}

static void on_staged(void *user, const struct error *failure) {
    static const struct error unlogged = {ERR_UNAVAILABLE,
                                          "it cannot be written to the action log"};
    struct upload *upload = user;
    struct upload_staging *staging = upload->staging;
    json_t *listed = file_log_finish(staging->log, &upload->file, &upload->action, NULL, failure);
    if (failure || !listed)
        server_channel_refuse(staging->server, upload->message, failure ? failure : &unlogged);
    else
        offer(upload, listed);
    upload_free(upload);
}

static void on_spool_opened(void *user, const struct error *failure) {
    struct upload *upload = user;
    struct upload_staging *staging = upload->staging;
    if (failure) {
        server_channel_refuse(staging->server, upload->message, failure);
        upload_free(upload);
        return;
    }
    file_log_start(staging->log, &upload->file, &upload->action, NULL);
    upload_checker_continue(staging->checker, check_and_stage, on_staged);
}

static void on_upload_message(void *user, json_t *message) {
    struct upload_staging *staging = user;
    if (staging->session->state != SESSION_RUNNING)
        return; /* the server answers once the session has ended */
    struct upload *upload = memory_new(sizeof *upload);
    *upload = (struct upload){.staging = staging, .message = json_incref(message)};
    const char *key = json_text_at(message, "key");
    bool is_agent = text_equals(key, session_key(staging->session)) &&
                    !text_equals(key, session_holder(staging->session));
    upload->action = (struct action){is_agent ? "agent" : "operator", key, "relay", "upload"};
    upload_checker_run(staging->checker, open_spool, on_spool_opened, upload);
}

struct upload_staging *upload_staging_new(struct session *session, struct server_channel *server,
                                          struct file_log *log, struct upload_checker *checker,
                                          struct attachments *attachments) {
    struct upload_staging *staging = memory_new(sizeof *staging);
    *staging = (struct upload_staging){session, server, log, checker, attachments};
    server_channel_on_message(server, MESSAGE_UPLOAD, on_upload_message, staging);
    return staging;
}

const struct part upload_staging_part = {.free = free};
