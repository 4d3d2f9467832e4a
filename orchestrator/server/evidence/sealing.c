#include "orchestrator/server/evidence/sealing.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "base/text.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/data/disk.h"
#include "orchestrator/server/evidence/late_timestamps.h"
#include "orchestrator/server/sessions/hosts.h"
#include "recorder/evidence/bag.h"
#include "recorder/evidence/seal.h"

#define ATTEMPTS 3 /* a sealer may have been killed, or have needed more of the reserve */

struct sealing {
    struct server *server;
    char id[SESSION_ID_SIZE];
    int folder, attempts;
    uid_t uid;
    char *request;
    json_t *session, *entry;        /* session.json, and the fields for the audit log */
    struct minisign_secret signing; /* a copy for the thread, as the key may be rotated */
    struct digest digest;
    void (*on_done)(void *user, const json_t *session, const struct error *failure);
    void *user;
};

static void attempt(struct sealing *sealing);

static void done(void *user, const struct error *failure) {
    struct sealing *sealing = user;
    if (failure && sealing->attempts < ATTEMPTS) {
        attempt(sealing);
        return;
    }
    sealing->on_done(sealing->user, failure ? NULL : sealing->session, failure);
    drop_fd(&sealing->folder);
    json_decref(sealing->session);
    json_decref(sealing->entry);
    free(sealing->request);
    free(sealing);
}

static bool change_owner(void *user, const struct file_entry *entry, struct error *err) {
    uid_t uid = *(uid_t *)user;
    return fchownat(entry->dir_fd, entry->name, uid, uid, AT_SYMLINK_NOFOLLOW) == 0 ||
           error_set(err, ERR_SYSTEM, "cannot change the owner of %s: %m", entry->path);
}

static bool give_folder(int folder, uid_t uid, struct error *err) {
    struct file_entry top = {.dir_fd = folder, .name = ".", .path = "the session's folder"};
    return geteuid() != 0 || (change_owner(&uid, &top, err) &&
                              file_walk(folder, FILE_MAX_DEPTH, change_owner, &uid, err));
}

static bool move(void *user, struct error *err) {
    struct sealing *sealing = user;
    const struct data_folder *data = &sealing->server->data;
    if (!catalog_flush(data->fd, err) || !audit_sync(sealing->server, err))
        return false;
    AUTO_FREE char *socket_name = memory_format("%s.sock", sealing->id);
    unlinkat(data->live_fd, socket_name, 0);
    return (renameat(data->live_fd, sealing->id, data->sessions_fd, sealing->id) == 0 &&
            fsync(data->sessions_fd) == 0 && fsync(data->live_fd) == 0) ||
           error_set(err, ERR_SYSTEM, "cannot move the sealed session: %m");
}

static bool sign(void *user, struct error *err) {
    struct sealing *sealing = user;
    return give_folder(sealing->folder, 0, err) &&
           seal_sign(sealing->folder, sealing->id, &sealing->signing, &sealing->digest, err);
}

static void noted(void *user, json_t *rows, const struct error *failure) {
    (void)rows;
    struct sealing *sealing = user;
    if (failure)
        done(sealing, failure);
    else
        job_run(sealing->server->loop, move, done, sealing);
}

/* Also if it has one, since an attempt before a crash may have had none. `move` syncs this. */
static void note_stamp(struct sealing *sealing) {
    json_t *missing = NULL;
    if (json_at(sealing->entry, "timestampFailure")) {
        missing = json_pack("{ss}", "sha256", sealing->digest.hex);
        late_timestamps_wake(sealing->server);
    }
    catalog_run_unsynced(
        sealing->server->catalog,
        "UPDATE sessions SET stamp_json = ?1 WHERE id = ?2 AND stamp_json IS NOT ?1",
        json_pack("[o?s]", missing, sealing->id), noted, sealing);
}

/* On record before the move, so that no sealed session is ever on disk without its entry. */
static void signed_it(void *user, const struct error *failure) {
    struct sealing *sealing = user;
    struct error err;
    json_object_update_new(sealing->entry,
                           json_pack("{ss sO* ss}", "session", sealing->id, "identity",
                                     json_at(sealing->session, "identity"), "sha256",
                                     sealing->digest.hex));
    if (!failure && audit_write(sealing->server, NULL, "seal", json_incref(sealing->entry), &err))
        note_stamp(sealing);
    else
        done(sealing, failure ? failure : &err);
}

/* An authority that is down must not leave evidence unsealed; stamping.h asks it again. */
static void stamped(void *user, int status, struct span output) {
    struct sealing *sealing = user;
    if (status) {
        log_error("session %s has no timestamp yet; check timestampUrl: %.*s", sealing->id,
                  (int)output.len, output.data);
        json_put(sealing->entry, "timestampFailure", json_clean_span(output, 300));
    }
    sealing->signing = sealing->server->data.signing;
    job_run(sealing->server->loop, sign, signed_it, sealing);
}

static void stamp(struct sealing *sealing) {
    const char *url = json_text_at(sealing->server->settings, "timestampUrl");
    struct path program;
    struct error err = {0};
    AUTO_FREE char *uid = memory_format("%u", sealing->uid);
    const char *argv[] = {program.text, uid, NULL};
    if (!url || !process_find_helper("vitrine-timestamp", &program, &err) ||
        !process_run_online(sealing->server->loop, argv, span_of(url), sealing->folder, stamped,
                            sealing, &err))
        stamped(sealing, url != NULL, span_of(err.message));
}

static void prepared(void *user, int status, struct span output) {
    struct sealing *sealing = user;
    json_auto_t *result = json_loadb(output.data, output.len, 0, NULL);
    sealing->session = json_incref(json_object_get(result, "session"));
    if (status == 0 && sealing->session) {
        stamp(sealing);
        return;
    }
    struct error err;
    error_set(&err, ERR_SYSTEM, "%s (status %d)",
              json_text_or(result, "error", "the sealer stopped"), status);
    done(sealing, &err);
}

/* After a crash the folder may have been moved already, or have changed owner. */
static bool find_folder(void *user, struct error *err) {
    struct sealing *sealing = user;
    const struct data_folder *data = &sealing->server->data;
    AUTO_FREE char *path = memory_format("%s/" BAG_SESSION, sealing->id);
    AUTO_BYTES struct bytes text = {.limit = BAG_TEXT_LIMIT};
    if (file_read(data->sessions_fd, path, &text, err))
        return (sealing->session = json_read_document(bytes_span(&text), err)) != NULL;
    sealing->folder = file_make_folder(data->live_fd, sealing->id, err);
    return sealing->folder >= 0 && give_folder(sealing->folder, sealing->uid, err);
}

static void folder_found(void *user, const struct error *failure) {
    struct sealing *sealing = user;
    if (failure || sealing->session) {
        done(sealing, failure);
        return;
    }
    struct path program;
    struct error err;
    AUTO_FREE char *uid = memory_format("%u", sealing->uid);
    const char *argv[] = {program.text, "seal", uid, NULL};
    if (!process_find_helper("vitrine-evidence", &program, &err) ||
        !process_run(sealing->server->loop, argv, span_of(sealing->request), sealing->folder,
                     prepared, sealing, &err))
        done(sealing, &err);
}

static void attempt(struct sealing *sealing) {
    drop_fd(&sealing->folder);
    json_decref(take_json(&sealing->session));
    json_object_clear(sealing->entry);
    disk_make_room(sealing->server, ++sealing->attempts);
    job_run(sealing->server->loop, find_folder, folder_found, sealing);
}

void sealing_start(struct server *server, const char *id, const json_t *request,
                   void (*on_done)(void *user, const json_t *session, const struct error *failure),
                   void *user) {
    struct sealing *sealing = memory_new(sizeof *sealing);
    *sealing = (struct sealing){.server = server,
                                .folder = -1,
                                .entry = json_object(),
                                .uid = (uid_t)json_int_or(server->settings, "sandboxUid", 0),
                                .request = json_compact(request),
                                .on_done = on_done,
                                .user = user};
    TEXT_SET(sealing->id, id);
    attempt(sealing);
}
