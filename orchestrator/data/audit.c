#include "orchestrator/data/audit.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "base/text.h"
#include "orchestrator/fleet/records/audit_copy.h"
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/api/send_log.h"
#include "recorder/evidence/audit_check.h"
#include "recorder/evidence/audit_head.h"
#include "recorder/log/action_log.h"

#define VIEWING_MS 60000
#define SYNC_DELAY_MS 50

struct audit_log {
    struct action_log log;
    struct timer *sync, *forget;
    json_t *viewings;
    uv_mutex_t head_lock;
    int64_t head_seq; /* under the lock: what the file of the head says */
};

/* With copies for the thread, as the log goes on and the key may be rotated. */
struct syncing {
    struct server *server;
    struct audit_head head;
    struct minisign_secret signing;
};

bool audit_sync(const struct server *server, struct error *err) {
    return fdatasync(server->audit->log.fd) == 0 ||
           error_set(err, ERR_SYSTEM, "cannot write the audit log: %m");
}

int64_t audit_size(const struct server *server) {
    return server->audit->log.size;
}

static struct syncing plan_sync(struct server *server) {
    const struct action_log *log = &server->audit->log;
    return (struct syncing){server, {log->seq, log->size, log->head}, server->data.signing};
}

/* The head follows the sync, so that no power cut leaves it ahead of the log. */
static bool sync_job(void *user, struct error *err) {
    const struct syncing *syncing = user;
    struct audit_log *audit = syncing->server->audit;
    if (!audit_sync(syncing->server, err))
        return false;
    uv_mutex_lock(&audit->head_lock);
    bool is_newer = syncing->head.seq > audit->head_seq;
    bool ok = !is_newer ||
              audit_head_write(syncing->server->data.fd, &syncing->head, &syncing->signing, err);
    if (ok && is_newer)
        audit->head_seq = syncing->head.seq;
    uv_mutex_unlock(&audit->head_lock);
    return ok;
}

static void synced(void *user, const struct error *failure) {
    free(user);
    if (failure)
        log_error("%s", failure->message);
}

static void sync_soon(void *user) {
    struct server *server = user;
    struct syncing *syncing = memory_new(sizeof *syncing);
    *syncing = plan_sync(server);
    job_run(server->loop, sync_job, synced, syncing);
}

void audit_finish(struct server *server) {
    struct syncing syncing = plan_sync(server);
    struct error err;
    if (!sync_job(&syncing, &err))
        log_error("%s", err.message);
}

static void forget_viewings(void *audit) {
    json_object_clear(((struct audit_log *)audit)->viewings);
}

/* Only the last whole line is needed to go on. What follows it was torn by a crash. */
static bool find_end(int fd, struct action_chain *chain, struct error *err) {
    AUTO_BYTES struct bytes tail = {.limit = 2 * ACTION_LINE_LIMIT + 2};
    off_t size = lseek(fd, 0, SEEK_END),
          from = size > (off_t)tail.limit ? size - (off_t)tail.limit : 0;
    if (lseek(fd, from, SEEK_SET) < 0 || !file_read_all(fd, &tail, err))
        return false;
    const char *end = memrchr(tail.data, '\n', tail.len);
    const char *before = end ? memrchr(tail.data, '\n', (size_t)(end - tail.data)) : NULL;
    const char *start = before ? before + 1 : tail.data;
    if (end) {
        json_auto_t *last = json_loadb(start, (size_t)(end - start), 0, NULL);
        chain->seq = json_int_or(last, "seq", 0);
        chain->size = from + (end + 1 - tail.data);
        chain->head = crypto_digest((struct span){start, (size_t)(end - start)});
    }
    if ((end || from) && !chain->seq)
        return error_set(err, ERR_CONFLICT, "its last entry is damaged; restore it from a backup");
    return ftruncate(fd, chain->size) == 0 || error_set(err, ERR_SYSTEM, "cannot repair it: %m");
}

/* A first entry, or one that says that the log was taken as it was found. */
static bool begin_head(struct server *server, struct error *err) {
    bool is_new = !server->audit->log.seq;
    if (!audit_write(server, NULL, is_new ? "audit.start" : "audit.anchor",
                     is_new ? json_pack("{si sb}", "formatVersion", 1, "keepsHead", true) : NULL,
                     err))
        return false;
    struct syncing syncing = plan_sync(server);
    return sync_job(&syncing, err) && file_sync(server->data.fd, AUDIT_HEAD, 0, err) &&
           file_sync(server->data.fd, ".", O_DIRECTORY, err);
}

bool audit_open(struct server *server, struct error *err) {
    AUTO_FD int fd = file_open(server->data.fd, AUDIT_LOG, O_RDWR | O_CREAT, err);
    struct action_chain chain;
    action_chain_init(&chain);
    AUTO_FREE struct trust *trust = memory_new(sizeof *trust);
    struct audit_head head;
    if (fd < 0 || !trust_add_data_folder(trust, json_text_at(server->settings, "data"), err))
        return false;
    bool has_head = audit_head_read(server->data.fd, trust, &head, err);
    if (has_head && !audit_head_is_in(&head, fd, err))
        return error_set(err, ERR_CONFLICT, AUDIT_LOG " %s. " AUDIT_HEAD_REMEDY, err->message);
    if (!find_end(fd, &chain, err))
        return error_prefix(err, AUDIT_LOG);
    struct audit_log *audit = server->audit = memory_new(sizeof *audit);
    action_log_init(&audit->log, take_fd(&fd), &chain);
    audit->log.signer = &server->data.signing;
    audit->sync = timer_new(server->loop, sync_soon, server);
    audit->forget = timer_new(server->loop, forget_viewings, audit);
    audit->viewings = json_object();
    if (uv_mutex_init(&audit->head_lock))
        abort();
    timer_start(audit->sync, SYNC_DELAY_MS); /* after a crash, the head may be behind */
    return has_head || begin_head(server, err);
}

bool audit_write(struct server *server, const char *key, const char *type, json_t *fields,
                 struct error *err) {
    struct action action = {key ? "operator" : "system", key, "server", type};
    data_folder_draw(&server->data, DATA_SMALL_WRITE_BYTES);
    timer_ensure(server->audit->sync, SYNC_DELAY_MS);
    return action_log_append(&server->audit->log, &action, clock_wall_ms(), -1, fields, err) ||
           error_prefix(err, "refused, as it cannot be written to the audit log");
}

bool audit_viewing(const struct request *request, const char *what, struct error *err) {
    struct server *server = request->owner;
    AUTO_FREE char *viewing =
        memory_format("%s %s %s", key_name(request->key), request->params[0], what);
    if (json_object_get(server->audit->viewings, viewing))
        return true;
    if (!audit_write(server, key_name(request->key), "view",
                     json_pack("{ss ss}", "session", request->params[0], "what", what), err))
        return false;
    json_object_set_new(server->audit->viewings, viewing, json_true());
    timer_ensure(server->audit->forget, VIEWING_MS);
    return true;
}

static bool sees_all(const struct request *request, struct error *err) {
    return !json_array_size(json_object_get(request->key, "identities")) ||
           error_set(err, ERR_DENIED, "the audit log covers every identity, and this key does not");
}

/* `copy` is NULL for this server's own log. */
static bool send_entries(struct request *request, const json_t *copy, struct error *err) {
    const struct server *server = request->owner;
    int64_t after = 0;
    if (json_at(copy, "problem"))
        return error_set(err, ERR_SYSTEM,
                         "the audit log of the node %s %s; restore the bucket's objects",
                         json_text_at(copy, "about.node"), json_text_at(copy, "problem"));
    int fd = send_log_position(request, &after, err)
                 ? file_open(server->data.fd, json_text_or(copy, "log", AUDIT_LOG), O_RDONLY, err)
                 : -1;
    if (fd >= 0)
        send_log(request, fd, after, false);
    return fd >= 0;
}

static bool with_log(struct request *request, session_handler *handler, struct error *err) {
    return sees_all(request, err) &&
           (audit_copy_is_wanted(request) ? audit_copy_fetch(request, handler, err)
                                          : handler(request, NULL, err));
}

bool api_audit_read(struct server *server, struct request *request, struct error *err) {
    (void)server;
    return with_log(request, send_entries, err);
}

static void verified(void *user, int status, struct span output) {
    json_t *report = status ? NULL : json_loadb(output.data, output.len, 0, NULL);
    if (report)
        http_reply_json(user, 200, report);
    else
        http_reply_error(
            user, &(struct error){ERR_SYSTEM, "the check could not be run; see the server's log"});
}

bool audit_run_check(struct request *request, const char *kind, json_t *order, struct error *err) {
    struct server *server = request->owner;
    struct path program;
    const char *argv[] = {program.text, kind, NULL};
    AUTO_FREE char *text = json_compact(order);
    json_decref(order);
    return process_find_helper("vitrine-evidence", &program, err) &&
           process_run(server->loop, argv, span_of(text), server->data.fd, verified, request, err);
}

static bool check_log(struct request *request, const json_t *copy, struct error *err) {
    return audit_run_check(
        request, "audit", json_pack("{ss* sO*}", "head", http_query(request, "head"), "copy", copy),
        err);
}

bool api_audit_verify(struct server *server, struct request *request, struct error *err) {
    (void)server;
    return with_log(request, check_log, err);
}

bool api_signing_keys(struct server *server, struct request *request, struct error *err) {
    AUTO_FREE char *folder = memory_format("/proc/self/fd/%d", server->data.fd);
    struct trust trust = {0};
    if (!trust_add_data_folder(&trust, folder, err))
        return false;
    json_t *keys = json_array();
    for (size_t i = 0; i < trust.count; i++) {
        AUTO_FREE char *file = minisign_public_write(&trust.keys[i]);
        json_array_append_new(keys, json_pack("{ss sb ss}", "id", minisign_id(&trust.keys[i]).text,
                                              "current", i == 0, "publicKey", file));
    }
    http_reply_json(request, 200, keys);
    return true;
}

/* The old key signs the entry that names the new one. Rare enough to block the loop for its syncs.
 */
bool api_signing_rotate(struct server *server, struct request *request, struct error *err) {
    unsigned char seed[crypto_sign_SEEDBYTES];
    struct minisign_secret next;
    if (server->fleet)
        return error_set(err, ERR_CONFLICT,
                         "a fleet's signing key comes from its secrets; run `vitrine fleet secrets "
                         "DIR --rotate`, give them to the scheduler, and restart the nodes");
    randombytes_buf(seed, sizeof seed);
    minisign_from_seed(seed, &next);
    AUTO_FREE char *file = minisign_public_write(&next.public);
    return audit_write(
               server, key_name(request->key), "signing.rotate",
               json_pack("{ss ss}", "to", minisign_id(&next.public).text, "publicKey", file),
               err) &&
           data_folder_rotate(&server->data, seed, false, err) &&
           api_signing_keys(server, request, err);
}
