#include "orchestrator/session/uploads.h"

#include "base/memory.h"
#include "base/multipart.h"
#include "base/os/file.h"
#include "base/text.h"
#include "identity/policy/file_rules.h"
#include "orchestrator/session/control.h"
#include "orchestrator/session/upload_judge.h"

#include <sys/mman.h>
#include <sys/param.h>

#define STAGED ".uploads"
#define FOLDERS "folders"
#define FILES_AN_ENTRY 100

struct uploads {
    struct session *session;
    json_t *offered;  /* by each path that a client may name: {id, name, path, kept, size} */
    json_t *attached; /* those of them that a page has been given, by their ids */
};

struct upload {
    struct uploads *uploads;
    json_t *note;
    struct kept_file file;
    char folder[KIB], staged_name[256]; /* where it is, below STAGED */
    bool is_in_folder;
    struct span body, content; /* the mapped form, and the file in it */
};

static void offer(struct uploads *uploads, const char *as, const struct kept_file *file,
                  const char *path) {
    json_object_set_new(uploads->offered, as,
                        json_pack("{ss ss ss ss ss sI}", "id", file->id, "kind", file->kind, "name",
                                  file->name, "path", path, "kept", file->path, "size",
                                  (json_int_t)file->size));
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

static bool attach(struct uploads *uploads, json_t *file, json_t *list, struct error *err) {
    const char *id = json_text_at(file, "id"), *name = json_text_at(file, "name");
    if (text_equals(json_text_at(file, "kind"), "download") &&
        !json_object_get(uploads->attached, id) &&
        !upload_judge_admit_download(uploads->session->upload_judge, name,
                                     json_text_at(file, "kept"), err))
        return false;
    json_object_set(uploads->attached, id, file);
    return json_array_append_new(list, json_pack("{ss ss}", "id", id, "name", name)) == 0;
}

/* Nothing but staged files is below FOLDERS, so a folder there is as safe as each file in it. */
static bool attach_folder(struct uploads *uploads, struct span path, json_t *list) {
    size_t before = json_array_size(list);
    const char *offered;
    json_t *file;
    struct error err;
    json_object_foreach (uploads->offered, offered, file)
        if (path.data && span_starts(path, SANDBOX_TMP "/" STAGED "/" FOLDERS "/") &&
            strlen(offered) > path.len && memcmp(offered, path.data, path.len) == 0 &&
            offered[path.len] == '/')
            attach(uploads, file, list, &err);
    return json_array_size(list) > before;
}

bool uploads_admit_paths(struct uploads *uploads, json_t *paths, struct error *err) {
    struct session *session = uploads->session;
    json_auto_t *files = json_array();
    size_t index;
    json_t *path;
    json_array_foreach (paths, index, path) {
        struct span named = json_span(path);
        json_t *file =
            named.data ? json_object_getn(uploads->offered, named.data, named.len) : NULL;
        if (json_text_at(path, "error"))
            return error_set(err, ERR_DENIED, "%s", json_text_at(path, "error"));
        if (!file_rules_admit(session->policy, "uploads", NULL, 0, err) ||
            (file && !attach(uploads, file, files, err)))
            return false;
        if (file)
            json_string_set(path, json_text_at(file, "path"));
        else if (!attach_folder(uploads, named, files))
            return error_set(
                err, ERR_DENIED,
                "the browser cannot read your files; use `vitrine run`, or send the file to POST "
                "/v1/sessions/%s/uploads, "
                "then name it as " SANDBOX_TMP "/" STAGED "/NAME",
                json_text_at(session->terms, "session.id"));
    }
    /* A folder can have a thousand files, which would not fit into one line. */
    for (size_t from = 0; from < json_array_size(files); from += FILES_AN_ENTRY) {
        json_t *some = json_array();
        for (size_t i = from; i < from + FILES_AN_ENTRY; i++)
            json_array_append(some, json_array_get(files, i));
        if (!session_log(session,
                         &(struct action){"agent", session_key(session), "relay", "attach"},
                         json_pack("{so}", "files", some)))
            return error_set(err, ERR_UNAVAILABLE, "it cannot be written to the action log");
    }
    return true;
}

int64_t uploads_largest_attached(const struct uploads *uploads) {
    int64_t largest = -1;
    const char *id;
    json_t *file;
    json_object_foreach (uploads->attached, id, file)
        largest = MAX(largest, json_int_or(file, "size", 0));
    return largest;
}

/* The browser tells only the name under which it will send a file from its disk. */
static const char *find_attached(const struct uploads *uploads, struct span sent_name) {
    char whole[KIB], wanted[256], name[256];
    const char *id, *found = NULL;
    json_t *file;
    span_copy(sent_name, whole, sizeof whole);
    text_file_name(whole, wanted, sizeof wanted);
    json_object_foreach (uploads->attached, id, file) {
        text_file_name(json_text_at(file, "name"), name, sizeof name);
        if (!text_equals(name, wanted) && json_object_size(uploads->attached) > 1)
            continue;
        if (found)
            return NULL;
        found = json_text_at(file, "kept");
    }
    return found;
}

bool uploads_fill_gaps(const struct uploads *uploads, struct request_body *body, size_t limit,
                       struct error *err) {
    AUTO_BYTES struct bytes whole = {.limit = limit};
    struct body_parts parts = {.body = body};
    struct span rest = bytes_span(&body->bytes);
    while (body_parts_next(&parts)) {
        const char *kept = parts.has_gap ? find_attached(uploads, parts.form.filename) : NULL;
        size_t before = (size_t)(parts.form.content.data - rest.data);
        if (parts.has_gap && !kept)
            return error_set(err, ERR_DENIED,
                             "a secret can be swapped in beside a file only if that has a name of "
                             "its own among the session's uploads; rename the file");
        if (kept && (!bytes_append(&whole, rest.data, before, err) ||
                     !file_read(SESSION_FOLDER_FD, kept, &whole, err)))
            return error_prefix(err, "a secret cannot be swapped in beside this file");
        rest = span_from(rest, kept ? before : 0);
    }
    if (!bytes_add(&whole, rest, err))
        return false;
    struct bytes with_gaps = body->bytes;
    body->bytes = whole;
    whole = with_gaps;
    body->gap_count -= parts.gaps_passed;
    return true;
}

/* Each part of `path` is made a safe name, so it cannot lead out of FOLDERS. */
static bool place_in_folder(struct upload *upload, struct span path, struct error *err) {
    AUTO_BYTES struct bytes folder = {.limit = sizeof upload->folder - 1};
    bool ok = bytes_add(&folder, SPAN(FOLDERS), err);
    for (int depth = 0; ok && path.data; depth++) {
        char part[256];
        ok = depth < FILE_MAX_DEPTH && span_copy(span_cut(&path, '/'), part, sizeof part);
        text_file_name(ok ? part : "", upload->staged_name, sizeof upload->staged_name);
        ok = ok && text_equals(part, upload->staged_name) &&
             (!path.data || bytes_format(&folder, err, "/%s", part));
    }
    TEXT_SET(upload->folder, folder.data);
    upload->is_in_folder = true;
    return ok || error_set(err, ERR_INVALID,
                           "path: write it as in site/css/main.css, with at most %d parts and "
                           "without . or ..",
                           FILE_MAX_DEPTH);
}

/* A file by itself gets a folder named by its id, so that a later namesake does not change it. */
static bool read_form(struct upload *upload, struct span body, struct span *content,
                      struct error *err) {
    struct multipart form;
    struct span name = {0}, path = {0};
    int found = 0;
    if (!multipart_begin(&form, json_text_at(upload->note, "contentType"), body, err))
        return false;
    while (multipart_next(&form)) {
        if (span_equals(form.name, "path"))
            path = form.content;
        if (span_equals(form.name, "file") && form.filename.len && !found++) {
            name = form.filename;
            *content = form.content;
        }
    }
    if (!form.done || found != 1)
        return error_set(err, ERR_INVALID,
                         "send one whole file, with its name, as the multipart field \"file\"");
    if (path.data && !place_in_folder(upload, path, err))
        return false;
    files_name(&upload->file, "upload", path.data ? span_of(upload->staged_name) : name);
    if (!path.data) {
        TEXT_SET(upload->folder, upload->file.id);
        text_file_name(upload->file.name, upload->staged_name, sizeof upload->staged_name);
    }
    return true;
}

static bool stage(const struct upload *upload, struct span content, struct error *err) {
    AUTO_FD int all = file_make_folder(
        sandbox_handle(upload->uploads->session->sandbox, HANDLE_TMP), STAGED, err);
    AUTO_FD int folder = all < 0 ? -1 : file_make_folder(all, upload->folder, err);
    AUTO_FD int to =
        folder < 0 ? -1 : file_open(folder, upload->staged_name, O_WRONLY | O_CREAT | O_EXCL, err);
    if (to < 0)
        return error_set(err, ERR_CONFLICT, "its path is taken already; use another");
    if (file_write_all(to, content, err))
        return true;
    unlinkat(folder, upload->staged_name, 0);
    return error_set(err, ERR_LIMIT, "the sandbox has no room for it; use a new session");
}

static bool open_spool(void *user, struct error *err) {
    struct upload *upload = user;
    const char *spool = json_text_or(upload->note, "spool", "");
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
    return read_form(upload, upload->body, &upload->content, err);
}

static void unmap(struct upload *upload) {
    if (upload->body.data)
        munmap((void *)upload->body.data, upload->body.len);
    upload->body = (struct span){0};
}

static bool take_in(void *user, struct error *err) {
    struct upload *upload = user;
    bool ok = upload_judge_keep(upload->uploads->session->upload_judge, &upload->file,
                                upload->content, err) &&
              stage(upload, upload->content, err);
    unmap(upload);
    return ok;
}

static struct action action_of(const struct upload *upload) {
    const char *key = json_text_at(upload->note, "key");
    return (struct action){text_equals(key, session_key(upload->uploads->session)) ? "agent"
                                                                                   : "operator",
                           key, "relay", "upload"};
}

static void taken_in(void *user, const struct error *failure) {
    struct upload *upload = user;
    struct uploads *uploads = upload->uploads;
    struct session *session = uploads->session;
    struct action action = action_of(upload);
    json_t *file = upload->file.kind
                       ? files_record(session, &upload->file, &action, json_object(), failure)
                       : NULL;
    static const struct error unlogged = {ERR_UNAVAILABLE,
                                          "it cannot be written to the action log"};
    if (!failure && !file)
        failure = &unlogged;
    AUTO_FREE char *own_path =
        memory_format(SANDBOX_TMP "/" STAGED "/%s/%s", upload->folder, upload->staged_name);
    AUTO_FREE char *path = upload->is_in_folder
                               ? memory_text(own_path)
                               : memory_format(SANDBOX_TMP "/" STAGED "/%s", upload->staged_name);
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
}

static void spool_opened(void *user, const struct error *failure) {
    struct upload *upload = user;
    struct session *session = upload->uploads->session;
    struct action action = action_of(upload);
    if (failure) {
        unmap(upload);
        taken_in(upload, failure);
        return;
    }
    files_announce(session, &upload->file, &action, NULL);
    upload_judge_go_on(session->upload_judge, take_in, taken_in);
}

void uploads_receive(struct uploads *uploads, const json_t *note) {
    if (uploads->session->state != SESSION_RUNNING)
        return; /* the server answers once the session has ended */
    struct upload *upload = memory_new(sizeof *upload);
    *upload = (struct upload){.uploads = uploads, .note = json_deep_copy(note)};
    upload_judge_run(uploads->session->upload_judge, open_spool, spool_opened, upload);
}

struct uploads *uploads_new(struct session *session) {
    struct uploads *uploads = memory_new(sizeof *uploads);
    *uploads = (struct uploads){session, json_object(), json_object()};
    return uploads;
}

void uploads_free(struct uploads *uploads) {
    json_decref(uploads->offered);
    json_decref(uploads->attached);
    free(uploads);
}
