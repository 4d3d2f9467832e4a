#include "orchestrator/data/audit_log.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/loop.h"
#include "recorder/evidence/audit_check.h"
#include "recorder/evidence/audit_head.h"
#include "recorder/log/action_log.h"

#define VIEWING_MS 60000
#define SYNC_DELAY_MS 50

struct audit_log {
    uv_loop_t *loop;
    const struct data_folder *data;
    struct action_log log;
    struct timer *sync, *forget;
    json_t *viewings; /* the recent ones, as a set */
    uv_mutex_t head_lock;
    int64_t head_seq; /* under the lock: what the file of the head says */
};

/* The thread gets copies, because the log goes on and the key may be rotated meanwhile. */
struct sync_job {
    struct audit_log *audit;
    struct audit_head head;
    struct minisign_secret signing;
};

bool audit_sync(const struct audit_log *audit, struct error *err) {
    return fdatasync(audit->log.fd) == 0 ||
           error_set(err, ERR_SYSTEM, "cannot write the audit log: %m");
}

int64_t audit_size(const struct audit_log *audit) {
    return audit->log.size;
}

static struct sync_job plan_sync(struct audit_log *audit) {
    const struct action_log *log = &audit->log;
    return (struct sync_job){audit, {log->seq, log->size, log->head}, audit->data->signing};
}

/* The head is written after the log is synced, so that no power cut leaves it ahead of the log. */
static bool run_sync(void *user, struct error *err) {
    const struct sync_job *job = user;
    struct audit_log *audit = job->audit;
    if (!audit_sync(audit, err))
        return false;
    bool ok = true;
    uv_mutex_lock(&audit->head_lock);
    if (job->head.seq > audit->head_seq) {
        ok = audit_head_write(audit->data->fd, &job->head, &job->signing, err);
        if (ok)
            audit->head_seq = job->head.seq;
    }
    uv_mutex_unlock(&audit->head_lock);
    return ok;
}

static void on_synced(void *user, const struct error *failure) {
    free(user);
    if (failure)
        log_error("%s", failure->message);
}

static void on_sync_due(void *user) {
    struct audit_log *audit = user;
    struct sync_job *job = memory_new(sizeof *job);
    *job = plan_sync(audit);
    job_run(audit->loop, run_sync, on_synced, job);
}

void audit_log_close(struct audit_log *audit) {
    struct sync_job job = plan_sync(audit);
    struct error err;
    if (!run_sync(&job, &err))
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

/* A log without a head gets a first entry, or one which says that it was taken as it was found. */
static bool begin_head(struct audit_log *audit, struct error *err) {
    bool is_new = !audit->log.seq;
    json_t *fields = is_new ? json_pack("{si sb}", "formatVersion", 1, "keepsHead", true) : NULL;
    if (!audit_write(audit, NULL, is_new ? "audit.start" : "audit.anchor", fields, err))
        return false;
    struct sync_job job = plan_sync(audit);
    if (!run_sync(&job, err) || !file_sync(audit->data->fd, AUDIT_HEAD, 0, err))
        return false;
    return file_sync(audit->data->fd, ".", O_DIRECTORY, err);
}

static bool check_log(const struct data_folder *data, int fd, bool *has_head,
                      struct action_chain *chain, struct error *err) {
    AUTO_FREE struct trust *trust = memory_new(sizeof *trust);
    struct audit_head head;
    if (!trust_add_data_folder(trust, data->path, err))
        return false;
    *has_head = audit_head_read(data->fd, trust, &head, err);
    if (*has_head && !audit_head_is_in(&head, fd, err))
        return error_set(err, ERR_CONFLICT, AUDIT_LOG " %s. " AUDIT_HEAD_REMEDY, err->message);
    action_chain_init(chain);
    return find_end(fd, chain, err) || error_prefix(err, AUDIT_LOG);
}

struct audit_log *audit_log_open(uv_loop_t *loop, const struct data_folder *data,
                                 struct error *err) {
    AUTO_FD int fd = file_open(data->fd, AUDIT_LOG, O_RDWR | O_CREAT, err);
    struct action_chain chain;
    bool has_head = false;
    if (fd < 0 || !check_log(data, fd, &has_head, &chain, err))
        return NULL;

    struct audit_log *audit = memory_new(sizeof *audit);
    *audit = (struct audit_log){.loop = loop,
                                .data = data,
                                .sync = timer_new(loop, on_sync_due, audit),
                                .forget = timer_new(loop, forget_viewings, audit),
                                .viewings = json_object()};
    action_log_init(&audit->log, take_fd(&fd), &chain);
    audit->log.signer = &data->signing;
    if (uv_mutex_init(&audit->head_lock))
        abort();
    timer_start(audit->sync, SYNC_DELAY_MS); /* after a crash, the head may be behind */
    return has_head || begin_head(audit, err) ? audit : NULL;
}

bool audit_write(struct audit_log *audit, const char *key, const char *type, json_t *fields,
                 struct error *err) {
    struct action action = {key ? "operator" : "system", key, "server", type};
    data_folder_draw(audit->data, DATA_SMALL_WRITE_BYTES);
    timer_ensure(audit->sync, SYNC_DELAY_MS);
    return action_log_append(&audit->log, &action, clock_wall_ms(), -1, fields, err) ||
           error_prefix(err, "refused, as it cannot be written to the audit log");
}

bool audit_viewing(struct audit_log *audit, const char *key, const char *session, const char *what,
                   struct error *err) {
    AUTO_FREE char *viewing = memory_format("%s %s %s", key, session, what);
    if (json_object_get(audit->viewings, viewing))
        return true;
    if (!audit_write(audit, key, "view", json_pack("{ss ss}", "session", session, "what", what),
                     err))
        return false;
    json_object_set_new(audit->viewings, viewing, json_true());
    timer_ensure(audit->forget, VIEWING_MS);
    return true;
}
