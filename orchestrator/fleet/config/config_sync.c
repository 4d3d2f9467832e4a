#include "orchestrator/fleet/config/config_sync.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/workers.h"
#include "orchestrator/fleet/config/config_document.h"
#include "orchestrator/fleet/config/endings.h"
#include "orchestrator/fleet/config/imports.h"
#include "orchestrator/fleet/config/packages.h"
#include "orchestrator/store/admin_key.h"
#include "orchestrator/store/package_folder.h"

#include <sys/queue.h>

#define CHECK_MS 1000
#define PROMPT_CHECK_MS 50 /* the least between two checks, however many ask */
#define FRESH_MS 5000      /* from the beginning of a good check, for admitting */
#define REFRESH_WAIT_MS 2000
#define MAX_WAITERS 256
#define MAX_EDITS 64
/* Any key can sign out, and must not crowd a revocation out of the queue of edits. */
#define MAX_EDITS_BEFORE_SIGN_OUT 8
#define EDIT_WAIT_MS 10000

struct waiter {
    STAILQ_ENTRY(waiter) link;
    int64_t asked_steady_ms;
    done_fn *on_fresh;
    void *user;
};

struct config_sync {
    struct config_store store;
    const struct node *node;
    struct audit_log *audit;
    struct signed_document document; /* never changed in place, because threads read it too */
    struct digest admin_hash;
    struct endings endings;
    struct packages *packages;
    struct workers *reader, *writer;
    struct timer *next_check, *wait_limit;
    /* When the last check began; the last that has ended; and the last that succeeded. */
    int64_t tried_steady_ms, ended_steady_ms, good_steady_ms;
    struct error failure; /* of the last check; its kind is 0 if there was none */
    STAILQ_HEAD(, waiter) waiters;
    size_t waiter_count;
};

/* A check or an edit. It works on a copy of the document, which it hands back to the loop. */
struct job {
    struct config_sync *sync;
    struct signed_document document;
    int64_t asked_steady_ms;
    config_edit_fn *edit;
    struct config_change *change;
    json_t *package;
    struct config_request request;
};

static struct job *job_new(struct config_sync *sync) {
    struct job *job = memory_new(sizeof *job);
    job->sync = sync;
    return job;
}

static void job_begin(struct job *job) {
    job->asked_steady_ms = clock_steady_ms();
    job->document = job->sync->document;
    json_incref(job->document.content);
    json_incref(job->document.writes);
}

static void job_free(struct job *job) {
    signed_document_clear(&job->document);
    config_change_free(job->change);
    json_decref(job->package);
    free(job);
}

/* The names of a table whose entries differ, as the keys of a new object. */
static json_t *changed_names(const json_t *before, const json_t *after, const char *table) {
    json_t *old = json_at(before, table), *new = json_at(after, table), *entry;
    json_t *names = json_object();
    const char *name;
    json_object_foreach (old, name, entry)
        if (!json_object_get(new, name))
            json_object_set_new(names, name, json_true());
    json_object_foreach (new, name, entry)
        if (!json_equal(entry, json_object_get(old, name)))
            json_object_set_new(names, name, json_true());
    return names;
}

/* The admin key dates from the fleet's founding. */
static json_t *with_admin_key(json_t *stored, const struct digest *hash) {
    json_t *content = json_copy(stored), *keys = json_copy(json_at(stored, "keys"));
    json_object_set_new(keys, CONFIG_ADMIN_KEY,
                        json_pack("{ss ss ss s[] sO}", "name", CONFIG_ADMIN_KEY, "hash", hash->hex,
                                  "role", "admin", "identities", "createdAt",
                                  json_at(stored, "createdAt")));
    json_put(content, "keys", keys);
    return content;
}

static void put_in_force(struct config_sync *sync) {
    struct config_store *store = &sync->store;
    json_auto_t *before = (json_t *)store->content;
    json_t *content = with_admin_key(sync->document.content, &sync->admin_hash), *value;
    json_auto_t *keys = changed_names(before, content, "keys");
    json_auto_t *identities = changed_names(before, content, "identities");
    const char *name;
    struct error err;
    store->content = content;
    packages_want(sync->packages, json_at(content, "packages"));
    if (!fleet_secrets_trust_one(json_text_or(content, "signingKey", ""), sync->node->data, &err))
        log_error("the fleet's newest signing key: %s", err.message);
    imports_accept(json_at(content, "imports"), sync->node->data, sync->audit);
    json_object_foreach (keys, name, value)
        SUBSCRIBERS_EMIT(&store->subscribers, config_events, on_key_changed, name);
    json_object_foreach (identities, name, value)
        SUBSCRIBERS_EMIT(&store->subscribers, config_events, on_identity_changed, name);
}

/* A check and an edit may overtake each other, so the older result is dropped. */
static void take_result(struct job *job) {
    struct config_sync *sync = job->sync;
    struct signed_document before = sync->document;
    if (job->asked_steady_ms > sync->good_steady_ms)
        sync->good_steady_ms = job->asked_steady_ms;
    if (job->document.revision <= before.revision)
        return;
    sync->document = job->document;
    job->document = before;
    put_in_force(sync);
}

static void release_waiters(void *user) {
    struct config_sync *sync = user;
    for (struct waiter *first; (first = STAILQ_FIRST(&sync->waiters));) {
        bool is_served =
            first->asked_steady_ms < sync->ended_steady_ms && !packages_are_coming(sync->packages);
        int64_t left_ms = first->asked_steady_ms + REFRESH_WAIT_MS - clock_steady_ms();
        if (!is_served && left_ms > 0) {
            timer_start(sync->wait_limit, left_ms);
            return;
        }
        STAILQ_REMOVE_HEAD(&sync->waiters, link);
        sync->waiter_count--;
        first->on_fresh(first->user, NULL);
        free(first);
    }
}

static void on_packages_fetched(void *user) {
    struct config_sync *sync = user;
    SUBSCRIBERS_EMIT(&sync->store.subscribers, config_events, on_packages_fetched);
    release_waiters(sync);
}

static void plan_check(struct config_sync *sync) {
    const struct waiter *waiter;
    int64_t pause_ms = CHECK_MS;
    if (workers_pending(sync->reader))
        return;
    STAILQ_FOREACH(waiter, &sync->waiters, link)
    if (waiter->asked_steady_ms >= sync->tried_steady_ms)
        pause_ms = PROMPT_CHECK_MS;
    int64_t left_ms = sync->tried_steady_ms + pause_ms - clock_steady_ms();
    timer_start(sync->next_check, left_ms > 0 ? left_ms : 0);
}

static bool run_check(void *user, struct error *err) {
    struct job *job = user;
    return config_document_read(job->sync->node, &job->document, err);
}

static void on_check_ended(void *user, const struct error *failure) {
    struct job *job = user;
    struct config_sync *sync = job->sync;
    if (failure && !sync->failure.kind)
        log_error("cannot check keys and policies: %s", failure->message);
    else if (!failure && sync->failure.kind)
        log_info("keys and policies are being checked again");
    sync->failure = failure ? *failure : (struct error){0};
    sync->ended_steady_ms = job->asked_steady_ms;
    if (!failure)
        take_result(job);
    endings_emit(&sync->endings, &sync->store);
    job_free(job);
    release_waiters(sync);
    plan_check(sync);
}

static void begin_check(void *user) {
    struct config_sync *sync = user;
    struct job *job = job_new(sync);
    endings_emit(&sync->endings, &sync->store); /* the first time, for what the node has missed */
    job_begin(job);
    sync->tried_steady_ms = job->asked_steady_ms;
    workers_run(sync->reader, run_check, on_check_ended, job);
}

static bool start(struct config_store *store, struct error *err) {
    struct config_sync *sync = (struct config_sync *)store;
    struct job *job = job_new(sync);
    job_begin(job);
    bool ok = run_check(job, err);
    if (ok)
        take_result(job);
    job_free(job);
    timer_start(sync->next_check, 0);
    return ok;
}

static bool check_fresh(const struct config_store *store, struct error *err) {
    const struct config_sync *sync = (const struct config_sync *)store;
    if (clock_steady_ms() - sync->good_steady_ms <= FRESH_MS)
        return true;
    return error_set(err, ERR_UNAVAILABLE,
                     "this node could not check keys and policies in the bucket for over %d s, "
                     "so it starts no sessions; use another, or try again (%s)",
                     FRESH_MS / 1000, sync->failure.kind ? sync->failure.message : "no answer yet");
}

static bool may_be_behind(const struct config_store *store) {
    (void)store;
    return true;
}

static bool refresh(struct config_store *store, done_fn *on_fresh, void *user) {
    struct config_sync *sync = (struct config_sync *)store;
    struct error stale;
    if (!check_fresh(store, &stale) || sync->waiter_count >= MAX_WAITERS)
        return false;
    struct waiter *waiter = memory_new(sizeof *waiter);
    *waiter =
        (struct waiter){.asked_steady_ms = clock_steady_ms(), .on_fresh = on_fresh, .user = user};
    STAILQ_INSERT_TAIL(&sync->waiters, waiter, link);
    sync->waiter_count++;
    timer_ensure(sync->wait_limit, REFRESH_WAIT_MS);
    plan_check(sync);
    return true;
}

static bool run_edit(void *user, struct error *err) {
    struct job *job = user;
    if (clock_steady_ms() - job->asked_steady_ms > EDIT_WAIT_MS)
        return error_set(err, ERR_UNAVAILABLE,
                         "the fleet's bucket is slow or away, so nothing was changed; try again");
    return config_document_edit(job->sync->node, job->edit, job->change, job->package,
                                &job->document, err);
}

static void on_edit_ended(void *user, const struct error *failure) {
    struct job *job = user;
    if (!failure) {
        take_result(job);
        endings_emit(&job->sync->endings, &job->sync->store);
    }
    job->request.on_done(job->request.user, failure);
    job_free(job);
}

static bool queue_edit(struct job *job, struct error *err) {
    struct workers *writer = job->sync->writer;
    if (job->edit == config_sign_out && workers_pending(writer) >= MAX_EDITS_BEFORE_SIGN_OUT)
        return error_set(err, ERR_LIMIT,
                         "other changes wait for the fleet's bucket, so the sign-in has not ended; "
                         "try again");
    if (workers_pending(writer) >= MAX_EDITS)
        return error_set(
            err, ERR_LIMIT,
            "too many changes wait for the fleet's bucket; try again when they are done");
    job_begin(job);
    workers_run(writer, run_edit, on_edit_ended, job);
    return true;
}

static struct job *edit_job_new(struct config_store *store, config_edit_fn *edit,
                                const struct config_change *change,
                                const struct config_request *request) {
    struct job *job = job_new((struct config_sync *)store);
    job->edit = edit;
    job->change = config_change_copy(change);
    job->request = *request;
    return job;
}

/* This tries the edit on what the node knows. The edit runs again on the document that it replaces,
 * and may still be refused there, because of what another node has changed. */
static bool check_edit(const struct job *job, struct error *err) {
    if (!job->request.on_checked)
        return true;
    json_auto_t *excerpt = config_excerpt(job->sync->store.content, job->change);
    return config_edit(excerpt, job->edit, job->change, err) &&
           job->request.on_checked(job->request.user, err);
}

static void edit(struct config_store *store, config_edit_fn *edit_fn,
                 const struct config_change *change, const struct config_request *request) {
    struct job *job = edit_job_new(store, edit_fn, change, request);
    struct error err;
    if (!check_edit(job, &err) || !queue_edit(job, &err))
        callback_done(job->sync->node->loop, on_edit_ended, job, &err);
}

static void on_package_sent(void *user, json_t *package, const struct error *failure) {
    struct job *job = user;
    struct error err;
    job->package = json_incref(package);
    if (failure)
        on_edit_ended(job, failure);
    else if (!queue_edit(job, &err))
        on_edit_ended(job, &err);
}

static void put_package(struct config_store *store, int fd, const struct config_change *change,
                        const struct config_request *request) {
    struct job *job = edit_job_new(store, config_install_extension, change, request);
    struct error err;
    if (check_edit(job, &err))
        packages_send(job->sync->packages, fd, json_text_or(change->value, "sha256", ""),
                      on_package_sent, job);
    else
        callback_done(job->sync->node->loop, on_edit_ended, job, &err);
}

static bool check_package(const struct config_store *store, const char *name, const char *sha256,
                          struct error *err) {
    return packages_check(((const struct config_sync *)store)->packages, name, sha256, err);
}

static int open_package(const struct config_store *store, const char *name, const char *sha256,
                        struct error *err) {
    const struct config_sync *sync = (const struct config_sync *)store;
    if (!check_package(store, name, sha256, err))
        return -1;
    return package_folder_open(sync->node->data->extensions_fd, name, sha256, err);
}

static bool check_may_rotate(const struct config_store *store, struct error *err) {
    (void)store;
    return error_set(err, ERR_CONFLICT,
                     "a fleet's signing key comes from its secrets; run `vitrine fleet secrets "
                     "DIR --rotate`, give them to the scheduler, and restart the nodes");
}

static const struct config_store_ops ops = {
    .start = start,
    .edit = edit,
    .put_package = put_package,
    .check_package = check_package,
    .open_package = open_package,
    .may_be_behind = may_be_behind,
    .refresh = refresh,
    .check_fresh = check_fresh,
    .check_may_rotate = check_may_rotate,
};

static bool join_fleet(struct config_sync *sync, struct serial *disk_work, struct error *err) {
    const struct node *node = sync->node;
    AUTO_FREE struct fleet_secrets *secrets = fleet_secrets_read(node->settings->secrets, err);
    if (!secrets)
        return false;
    sync->admin_hash = crypto_digest(span_of(secrets->admin_key));
    if (!admin_key_is_written(node->data, secrets->admin_key) &&
        !admin_key_write(node->data, sync->audit, secrets->admin_key, err))
        return false;
    if (!endings_load(&sync->endings, node->data->fd, disk_work, err))
        return false;
    /* A node that has seen the document must not found an empty one in its place. */
    bool may_found = sync->endings.seen < 0;
    return config_document_join(node, secrets, sync->audit, may_found, &sync->document, err) &&
           endings_begin(&sync->endings, sync->document.content, err);
}

struct config_store *config_sync_open(const struct node *node, struct audit_log *audit,
                                      struct serial *disk_work, struct error *err) {
    struct config_sync *sync = memory_new(sizeof *sync);
    sync->node = node;
    sync->audit = audit;
    if (!join_fleet(sync, disk_work, err)) {
        signed_document_clear(&sync->document);
        free(sync);
        return NULL;
    }
    sync->store.ops = &ops;
    sync->store.admin_key_advice =
        "change " DATA_ADMIN_KEY " in fleet.secrets and restart every node";
    sync->packages = packages_new(node, on_packages_fetched, sync);
    sync->reader = workers_new(node->loop, 1);
    sync->writer = workers_new(node->loop, 1);
    sync->next_check = timer_new(node->loop, begin_check, sync);
    sync->wait_limit = timer_new(node->loop, release_waiters, sync);
    STAILQ_INIT(&sync->waiters);
    put_in_force(sync);
    return &sync->store;
}

int64_t config_sync_generation(const struct config_store *store, const char *identity) {
    return config_generation(store->content, identity);
}
