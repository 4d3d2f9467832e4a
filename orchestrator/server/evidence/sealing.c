#include "orchestrator/server/evidence/sealing.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "base/text.h"
#include "recorder/evidence/bag.h"
#include "recorder/evidence/signature.h"

#define ATTEMPTS 3 /* the child may have been killed, or may have needed more of the reserve */

struct sealer {
    uv_loop_t *loop;
    const struct settings *settings;
    const struct data_folder *data;
    struct disk *disk;
    struct audit_log *audit;
    struct session_store *store;
    struct late_timestamps *late_timestamps;
};

/* The steps of one seal follow one another from the end of this file upward. */
struct seal {
    const struct sealer *sealer;
    char id[TEXT_NAME_SIZE];
    char uid[16]; /* of the children */
    char *request;
    int folder, attempts;
    json_t *session;                /* session.json */
    json_t *timestamp_failure;      /* a string, or NULL */
    struct minisign_secret signing; /* a copy for the thread, because the key may be rotated */
    struct digest digest;           /* of the tag manifest */
    result_fn *on_sealed;
    void *user;
};

static void attempt(struct seal *seal);

static void on_attempt_done(void *user, const struct error *failure) {
    struct seal *seal = user;
    json_auto_t *session = take_json(&seal->session);
    json_decref(take_json(&seal->timestamp_failure));
    drop_fd(&seal->folder);
    if (failure && seal->attempts < ATTEMPTS) {
        attempt(seal);
        return;
    }
    seal->on_sealed(seal->user, failure ? NULL : session, failure);
    free(seal->request);
    free(seal);
}

static bool change_owner(void *user, const struct file_entry *entry, struct error *err) {
    uid_t uid = *(uid_t *)user;
    return fchownat(entry->dir_fd, entry->name, uid, uid, AT_SYMLINK_NOFOLLOW) == 0 ||
           error_set(err, ERR_SYSTEM, "cannot change the owner of %s: %m", entry->path);
}

static bool give_folder(int folder, uid_t uid, struct error *err) {
    struct file_entry top = {.dir_fd = folder, .name = ".", .path = "the session's folder"};
    if (geteuid() != 0)
        return true;
    return change_owner(&uid, &top, err) &&
           file_walk(folder, FILE_MAX_DEPTH, change_owner, &uid, err);
}

static bool move_folder(void *user, struct error *err) {
    const struct seal *seal = user;
    const struct data_folder *data = seal->sealer->data;
    if (!session_store_flush(seal->sealer->store, err) || !audit_sync(seal->sealer->audit, err))
        return false;
    AUTO_FREE char *socket_name = memory_format("%s.sock", seal->id);
    unlinkat(data->live_fd, socket_name, 0);
    if (renameat(data->live_fd, seal->id, data->sessions_fd, seal->id) < 0 ||
        fsync(data->sessions_fd) < 0 || fsync(data->live_fd) < 0)
        return error_set(err, ERR_SYSTEM, "cannot move the sealed session: %m");
    return true;
}

static void on_seal_noted(void *user, const struct error *failure) {
    struct seal *seal = user;
    if (failure)
        on_attempt_done(seal, failure);
    else
        job_run(seal->sealer->loop, move_folder, on_attempt_done, seal);
}

static bool write_audit_entry(const struct seal *seal, struct error *err) {
    json_t *fields = json_pack("{sO* ss sO* ss}", "timestampFailure", seal->timestamp_failure,
                               "session", seal->id, "identity", json_at(seal->session, "identity"),
                               "sha256", seal->digest.hex);
    return audit_write(seal->sealer->audit, NULL, "seal", fields, err);
}

/* The audit log hears of it before the move, so that sessions/ never has a folder without an entry.
 * The store hears of it also if it has its timestamp, which an attempt before a crash may have
 * lacked. */
static void on_signed(void *user, const struct error *failure) {
    struct seal *seal = user;
    struct error err;
    if (failure || !write_audit_entry(seal, &err)) {
        on_attempt_done(seal, failure ?: &err);
        return;
    }
    if (seal->timestamp_failure)
        late_timestamps_wake(seal->sealer->late_timestamps);
    session_store_note_seal(seal->sealer->store, seal->id,
                            seal->timestamp_failure ? seal->digest.hex : NULL, on_seal_noted, seal);
}

static bool sign_bag(void *user, struct error *err) {
    struct seal *seal = user;
    return give_folder(seal->folder, 0, err) &&
           signature_write(seal->folder, seal->id, &seal->signing, &seal->digest, err);
}

/* An authority that is down must not leave evidence unsealed. late_timestamps.c asks it again. */
static void on_stamped(void *user, int status, struct span output) {
    struct seal *seal = user;
    if (status) {
        log_error("session %s has no timestamp yet; check timestampUrl: %.*s", seal->id,
                  (int)output.len, output.data);
        seal->timestamp_failure = json_clean_span(output, 300);
    }
    seal->signing = seal->sealer->data->signing;
    job_run(seal->sealer->loop, sign_bag, on_signed, seal);
}

static void stamp(struct seal *seal) {
    const char *url = seal->sealer->settings->timestamp_url;
    const char *argv[] = {"vitrine-timestamp", seal->uid, NULL};
    struct error err;
    if (!url)
        on_stamped(seal, 0, SPAN(""));
    else if (!process_run_online(seal->sealer->loop, argv, span_of(url), seal->folder, on_stamped,
                                 seal, &err))
        on_stamped(seal, 1, span_of(err.message));
}

static void on_bag_made(void *user, int status, struct span output) {
    struct seal *seal = user;
    json_auto_t *result = json_loadb(output.data, output.len, 0, NULL);
    seal->session = json_incref(json_object_get(result, "session"));
    if (status == 0 && seal->session) {
        stamp(seal);
        return;
    }
    struct error err;
    error_set(&err, ERR_SYSTEM, "%s (status %d)",
              json_text_or(result, "error", "the sealer stopped"), status);
    on_attempt_done(seal, &err);
}

static void on_folder_found(void *user, const struct error *failure) {
    struct seal *seal = user;
    const char *argv[] = {"vitrine-evidence", "seal", seal->uid, NULL};
    struct error err;
    if (failure || seal->session)
        on_attempt_done(seal, failure);
    else if (!process_run(seal->sealer->loop, argv, span_of(seal->request), seal->folder,
                          on_bag_made, seal, &err))
        on_attempt_done(seal, &err);
}

/* After a crash the folder may have been moved already, or may have changed its owner. */
static bool find_folder(void *user, struct error *err) {
    struct seal *seal = user;
    const struct data_folder *data = seal->sealer->data;
    AUTO_FREE char *path = memory_format("%s/" BAG_SESSION, seal->id);
    AUTO_BYTES struct bytes text = {.limit = BAG_TEXT_LIMIT};
    if (file_read(data->sessions_fd, path, &text, err)) {
        seal->session = json_read_document(bytes_span(&text), err);
        return seal->session != NULL;
    }
    seal->folder = file_make_folder(data->live_fd, seal->id, err);
    return seal->folder >= 0 && give_folder(seal->folder, seal->sealer->settings->sandbox.uid, err);
}

static void attempt(struct seal *seal) {
    disk_make_room(seal->sealer->disk, ++seal->attempts);
    job_run(seal->sealer->loop, find_folder, on_folder_found, seal);
}

void sealer_seal(struct sealer *sealer, const char *id, const json_t *request, result_fn *on_sealed,
                 void *user) {
    json_auto_t *with_key = json_copy((json_t *)request);
    json_put(with_key, "spoolKey", json_string(data_folder_spool_key(sealer->data, id).hex));
    struct seal *seal = memory_new(sizeof *seal);
    *seal = (struct seal){.sealer = sealer,
                          .request = json_compact(with_key),
                          .folder = -1,
                          .on_sealed = on_sealed,
                          .user = user};
    TEXT_SET(seal->id, id);
    snprintf(seal->uid, sizeof seal->uid, "%u", sealer->settings->sandbox.uid);
    attempt(seal);
}

struct sealer *sealer_new(uv_loop_t *loop, const struct settings *settings,
                          const struct data_folder *data, struct disk *disk,
                          struct audit_log *audit, struct session_store *store,
                          struct late_timestamps *late_timestamps) {
    struct sealer *sealer = memory_new(sizeof *sealer);
    *sealer = (struct sealer){loop, settings, data, disk, audit, store, late_timestamps};
    return sealer;
}
