#include "orchestrator/session/uploads.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/multipart.h"
#include "base/text.h"
#include "identity/file_rules.h"
#include "orchestrator/session/control.h"

#include <sys/mman.h>
#include <sys/sendfile.h>

#define STAGED ".uploads"

struct uploads {
    struct session *session;
    json_t *offered; /* by each path that a client may name: {id, name, path} */
    size_t taken, copying;
};

struct upload {
    struct uploads *uploads;
    json_t *note;
    size_t taken_before;
    struct kept_file file;
    char staged_name[256];
};

static void offer(struct uploads *uploads, const char *as, const struct kept_file *file,
                  const char *path) {
    json_object_set_new(uploads->offered, as,
                        json_pack("{ss ss ss}", "id", file->id, "name", file->name, "path", path));
}

/* A page sees the name of the file, so it gets a second one beside the browser's own. */
void uploads_offer_download(struct uploads *uploads, const struct kept_file *file,
                            const char *guid) {
    int downloads = sandbox_handle(uploads->session->sandbox, HANDLE_DOWNLOADS);
    char name[256];
    struct error err;
    text_file_name(file->name, name, sizeof name);
    AUTO_FD int folder = file_make_folder(downloads, file->id, &err);
    if (folder < 0 || linkat(downloads, guid, folder, name, 0) < 0)
        return;
    AUTO_FREE char *path = memory_format(SANDBOX_DOWNLOADS "/%s/%s", file->id, name);
    const char *const known_as[] = {guid, name};
    for (size_t i = 0; i < COUNT(known_as); i++) {
        AUTO_FREE char *as = memory_format(SANDBOX_DOWNLOADS "/%s", known_as[i]);
        offer(uploads, as, file, path);
    }
}

bool uploads_admit_paths(struct uploads *uploads, json_t *paths, struct error *err) {
    struct session *session = uploads->session;
    json_auto_t *files = json_array();
    size_t index;
    json_t *path;
    json_array_foreach (paths, index, path) {
        const json_t *file = json_is_string(path)
                                 ? json_object_getn(uploads->offered, json_string_value(path),
                                                    json_string_length(path))
                                 : NULL;
        if (!file_rules_admit(session->policy, "uploads", json_text_at(file, "name"), 0, err))
            return false;
        if (!file)
            return error_set(
                err, ERR_DENIED,
                "the browser cannot read your files; use `vitrine run`, or send the file to POST "
                "/v1/sessions/%s/uploads, "
                "then name it as " SANDBOX_TMP "/" STAGED "/NAME",
                json_text_at(session->terms, "session.id"));
        json_string_set(path, json_text_at(file, "path"));
        json_array_append_new(files, json_pack("{ss ss}", "id", json_text_at(file, "id"), "name",
                                               json_text_at(file, "name")));
    }
    return !json_array_size(files) ||
           session_log(session, &(struct action){"agent", session_key(session), "relay", "attach"},
                       json_pack("{sO}", "files", files)) ||
           error_set(err, ERR_UNAVAILABLE, "it cannot be written to the action log");
}

/* Leaves `fd` at the start of the file's content. */
static bool find_part(struct upload *upload, int fd, int64_t *size, struct error *err) {
    off_t len = lseek(fd, 0, SEEK_END);
    char *body = len > 0 ? mmap(NULL, (size_t)len, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    struct multipart form;
    if (body == MAP_FAILED)
        return error_set(err, ERR_INVALID,
                         "the body is empty; send the file as the multipart field \"file\"");
    bool ok = multipart_begin(&form, json_text_at(upload->note, "contentType"),
                              (struct span){body, (size_t)len}, err);
    int found = 0;
    while (ok && multipart_next(&form)) {
        if (!span_equals(form.name, "file") || !form.filename.len || found++)
            continue;
        files_name(&upload->file, "upload", form.filename);
        *size = (int64_t)form.content.len;
        lseek(fd, form.content.data - body, SEEK_SET);
    }
    munmap(body, (size_t)len);
    return ok && ((form.done && found == 1) ||
                  error_set(err, ERR_INVALID,
                            "send one whole file, with its name, as the multipart field \"file\""));
}

/* In a folder named by its id, so that a later file of the same name does not change it. */
static bool stage(struct upload *upload, struct error *err) {
    const struct kept_file *file = &upload->file;
    text_file_name(file->name, upload->staged_name, sizeof upload->staged_name);
    AUTO_FD int all = file_make_folder(
        sandbox_handle(upload->uploads->session->sandbox, HANDLE_TMP), STAGED, err);
    AUTO_FD int folder = all < 0 ? -1 : file_make_folder(all, file->id, err);
    AUTO_FD int from = folder < 0 ? -1 : file_open(SESSION_FOLDER_FD, file->path, O_RDONLY, err);
    AUTO_FD int to =
        from < 0 ? -1 : file_open(folder, upload->staged_name, O_WRONLY | O_CREAT | O_EXCL, err);
    ssize_t n = to < 0 ? -1 : 1;
    while (n > 0)
        n = sendfile(to, from, NULL, 16 * MIB);
    if (n == 0)
        return true;
    error_set(err, ERR_LIMIT, "the sandbox has no room for it (%m); use a new session");
    if (to >= 0)
        unlinkat(folder, upload->staged_name, 0);
    return false;
}

static bool take_in(void *user, struct error *err) {
    struct upload *upload = user;
    const json_t *policy = upload->uploads->session->policy;
    const char *spool = json_text_or(upload->note, "spool", "");
    AUTO_FD int fd = file_open(SESSION_FOLDER_FD, spool, O_RDONLY, err);
    int64_t size = 0;
    unlinkat(SESSION_FOLDER_FD, spool, 0);
    if (fd < 0 || !find_part(upload, fd, &size, err))
        return false;
    upload->file.size = size;
    return file_rules_admit(policy, "uploads", upload->file.name, upload->taken_before, err) &&
           files_keep(&upload->file, policy, fd, size, err) && stage(upload, err);
}

static void taken_in(void *user, const struct error *failure) {
    struct upload *upload = user;
    struct uploads *uploads = upload->uploads;
    struct session *session = uploads->session;
    const char *key = json_text_at(upload->note, "key");
    struct action action = {text_equals(key, session_key(session)) ? "agent" : "operator", key,
                            "relay", "upload"};
    uploads->copying--;
    uploads->taken -= failure != NULL;
    json_t *file = upload->file.kind
                       ? files_record(session, &upload->file, &action, json_object(), failure)
                       : NULL;
    static const struct error unlogged = {ERR_UNAVAILABLE,
                                          "it cannot be written to the action log"};
    if (!failure && !file)
        failure = &unlogged;
    AUTO_FREE char *path = memory_format(SANDBOX_TMP "/" STAGED "/%s", upload->staged_name);
    AUTO_FREE char *own_path =
        memory_format(SANDBOX_TMP "/" STAGED "/%s/%s", upload->file.id, upload->staged_name);
    if (failure) {
        control_refuse(session->control, upload->note, failure);
    } else {
        offer(uploads, path, &upload->file, own_path);
        offer(uploads, own_path, &upload->file, own_path);
        control_answer(session->control, upload->note,
                       json_pack("{sO ss}", "file", file, "browserPath", path));
    }
    json_decref(upload->note);
    free(upload);
    session_step(session, SESSION_ENDING);
}

void uploads_receive(struct uploads *uploads, const json_t *note) {
    if (uploads->session->state != SESSION_RUNNING)
        return; /* the server answers once the session has ended */
    struct upload *upload = memory_new(sizeof *upload);
    *upload = (struct upload){
        .uploads = uploads, .note = json_deep_copy(note), .taken_before = uploads->taken++};
    uploads->copying++;
    job_run(uploads->session->loop, take_in, taken_in, upload);
}

void uploads_stop(struct uploads *uploads) {
    for (size_t i = 0; i < uploads->copying; i++)
        session_await(uploads->session, SESSION_ENDING);
}

struct uploads *uploads_new(struct session *session) {
    struct uploads *uploads = memory_new(sizeof *uploads);
    *uploads = (struct uploads){.session = session, .offered = json_object()};
    return uploads;
}

void uploads_free(struct uploads *uploads) {
    json_decref(uploads->offered);
    free(uploads);
}
