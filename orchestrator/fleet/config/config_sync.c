#include "orchestrator/fleet/config/config_sync.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/workers.h"
#include "base/text.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/data/fleet_secrets.h"
#include "orchestrator/fleet/config/config_state.h"
#include "orchestrator/fleet/config/packages.h"
#include "orchestrator/server/access/keys.h"

#define POLL_MS 1000
#define PROMPT_POLL_MS 50 /* the least between two checks, however many ask */
#define RELEASE_LOOK_MS 20
#define QUEUED_MS 10000

/* A check, or with `edit` a change. It works on a copy, which it hands back to the loop. */
struct errand {
    struct shared *shared;
    struct signed_document document;
    int64_t asked_steady_ms;
    shared_edit_fn *edit;
    json_t *change;
    bool was_refused; /* by `edit` */
    void (*on_done)(void *user, const struct error *failure);
    void *user;
};

struct catching_up {
    STAILQ_ENTRY(catching_up) link;
    int64_t asked_steady_ms;
    void (*on_done)(void *user);
    void *user;
};

static struct errand *errand_new(struct shared *shared) {
    struct errand *errand = memory_new(sizeof *errand);
    *errand = (struct errand){shared, shared->document, .asked_steady_ms = clock_steady_ms()};
    json_incref(errand->document.content);
    json_incref(errand->document.writes);
    return errand;
}

static void errand_free(struct errand *errand) {
    signed_document_clear(&errand->document);
    json_decref(errand->change);
    free(errand);
}

/* A check and a change may overtake each other, so the older result is dropped. */
static bool take_result(struct errand *errand) {
    struct shared *shared = errand->shared;
    struct signed_document before = shared->document;
    if (errand->asked_steady_ms > shared->good_steady_ms)
        shared->good_steady_ms = errand->asked_steady_ms;
    if (errand->document.revision <= before.revision)
        return false;
    shared->document = errand->document;
    errand->document = before;
    shared_apply(shared);
    return true;
}

static bool check(void *user, struct error *err) {
    struct errand *errand = user;
    return (signed_document_read(errand->shared->fleet, SHARED_KEY, &errand->document, err) ||
            (err->kind == ERR_NOT_FOUND && shared_check_format(NULL, err))) &&
           shared_check_format(errand->document.content, err);
}

static void plan_check(struct shared *shared) {
    const struct catching_up *each;
    int64_t pause_ms = POLL_MS;
    if (workers_pending(shared->reader))
        return;
    STAILQ_FOREACH(each, &shared->waiting, link)
    if (each->asked_steady_ms >= shared->tried_steady_ms)
        pause_ms = PROMPT_POLL_MS;
    int64_t left_ms = shared->tried_steady_ms + pause_ms - clock_steady_ms();
    timer_start(shared->poll, left_ms > 0 ? left_ms : 0);
}

static void release_waiting(void *user) {
    struct shared *shared = user;
    for (struct catching_up *first; (first = STAILQ_FIRST(&shared->waiting));) {
        if ((first->asked_steady_ms >= shared->ended_steady_ms ||
             packages_are_coming(shared->fleet)) &&
            clock_steady_ms() - first->asked_steady_ms < CONFIG_SYNC_WAIT_MS) {
            timer_start(shared->release, RELEASE_LOOK_MS);
            return;
        }
        STAILQ_REMOVE_HEAD(&shared->waiting, link);
        shared->waiting_count--;
        first->on_done(first->user);
        free(first);
    }
}

static void checked(void *user, const struct error *failure) {
    struct errand *errand = user;
    struct shared *shared = errand->shared;
    if (failure && !shared->failure.kind)
        log_error("cannot check keys and policies: %s", failure->message);
    else if (!failure && shared->failure.kind)
        log_info("keys and policies are being checked again");
    shared->failure = failure ? *failure : (struct error){0};
    shared->ended_steady_ms = errand->asked_steady_ms;
    if (!failure && take_result(errand))
        shared_apply_endings(shared);
    errand_free(errand);
    release_waiting(shared);
    plan_check(shared);
}

static void begin_check(void *user) {
    struct shared *shared = user;
    struct errand *errand = errand_new(shared);
    shared_apply_endings(shared); /* the first time, for sessions that were taken up again */
    shared->tried_steady_ms = errand->asked_steady_ms;
    workers_run(shared->reader, check, checked, errand);
}

static bool is_fresh(const struct shared *shared) {
    return clock_steady_ms() - shared->good_steady_ms <= CONFIG_SYNC_FRESH_MS;
}

bool config_sync_catch_up(struct fleet *fleet, void (*on_done)(void *user), void *user) {
    struct shared *shared = fleet->shared;
    if (!is_fresh(shared) || shared->waiting_count >= CONFIG_SYNC_MAX_WAITING)
        return false;
    struct catching_up *waiter = memory_new(sizeof *waiter);
    *waiter = (struct catching_up){
        .asked_steady_ms = clock_steady_ms(), .on_done = on_done, .user = user};
    STAILQ_INSERT_TAIL(&shared->waiting, waiter, link);
    shared->waiting_count++;
    timer_ensure(shared->release, RELEASE_LOOK_MS);
    plan_check(shared);
    return true;
}

static bool edit_content(void *user, json_t *content, struct error *err) {
    struct errand *errand = user;
    if (!shared_check_format(content, err))
        return false;
    errand->was_refused = !shared_edit(content, errand->edit, errand->change, err);
    return !errand->was_refused;
}

/* Whatever is wrong with the bucket is no fault of the request, so that is always a 503. */
static bool write_change(void *user, struct error *err) {
    struct errand *errand = user;
    if (clock_steady_ms() - errand->asked_steady_ms > QUEUED_MS)
        return error_set(err, ERR_UNAVAILABLE,
                         "the fleet's bucket is slow or away, so nothing was changed; try again");
    if (signed_document_change(errand->shared->fleet, SHARED_KEY, edit_content, errand,
                               &errand->document, err))
        return true;
    if (errand->was_refused || err->kind == ERR_TOO_LARGE)
        return false;
    error_prefix(err, "%s",
                 err->kind == ERR_UNAVAILABLE
                     ? "the fleet's bucket did not confirm the change, which may or may not take "
                       "effect; make it again"
                     : "nothing was changed");
    err->kind = ERR_UNAVAILABLE;
    return false;
}

static void changed(void *user, const struct error *failure) {
    struct errand *errand = user;
    if (!failure && take_result(errand))
        shared_apply_endings(errand->shared);
    errand->on_done(errand->user, failure);
    errand_free(errand);
}

size_t config_sync_changes_waiting(const struct fleet *fleet) {
    return workers_pending(fleet->shared->writer);
}

void config_sync_change(struct fleet *fleet, shared_edit_fn *edit, json_t *change,
                        void (*on_done)(void *user, const struct error *failure), void *user) {
    json_auto_t *taken = change;
    if (config_sync_changes_waiting(fleet) >= CONFIG_SYNC_MAX_CHANGES) {
        on_done(user, &(struct error){ERR_LIMIT, "too many changes wait for the fleet's bucket; "
                                                 "try again when they are done"});
        return;
    }
    struct errand *errand = errand_new(fleet->shared);
    errand->edit = edit;
    errand->change = json_deep_copy(taken);
    errand->on_done = on_done;
    errand->user = user;
    workers_run(fleet->shared->writer, write_change, changed, errand);
}

bool config_sync_may_admit(const struct fleet *fleet, struct error *err) {
    const struct shared *shared = fleet->shared;
    if (!is_fresh(shared))
        return error_set(err, ERR_UNAVAILABLE,
                         "this node could not check keys and policies in the bucket for over %d s, "
                         "so it starts no sessions; use another, or try again (%s)",
                         CONFIG_SYNC_FRESH_MS / 1000,
                         shared->failure.kind ? shared->failure.message : "no answer yet");
    return !shared->unenforceable.kind ||
           error_set(err, ERR_UNAVAILABLE, "%s", shared->unenforceable.message);
}

const json_t *config_sync_content(const struct fleet *fleet) {
    return fleet->shared->document.content;
}

int64_t config_sync_generation(const struct fleet *fleet, const char *identity) {
    return json_int_or(json_object_get(json_at(config_sync_content(fleet), "deleted"), identity),
                       "times", 0);
}

struct joining {
    const struct shared *shared;
    const struct fleet_secrets *secrets;
    const char *signing_key;
    bool rotates;
};

/* Nodes that still run on the secrets from before a rotation learn the new public key from here. */
static bool join(void *user, json_t *content, struct error *err) {
    struct joining *joining = user;
    if (!json_object_size(content) && joining->shared->endings < 0)
        shared_found(content, joining->signing_key);
    if (!shared_check_format(content, err))
        return false;
    const char *newest = json_text_or(content, "signingKey", "");
    joining->rotates =
        !text_equals(newest, joining->signing_key) && fleet_secrets_list(joining->secrets, newest);
    if (joining->rotates)
        json_put(content, "signingKey", json_string(joining->signing_key));
    return true;
}

bool config_sync_open(struct fleet *fleet, struct error *err) {
    struct server *server = fleet->server;
    struct shared *shared = fleet->shared = memory_new(sizeof *shared);
    *shared = (struct shared){.fleet = fleet,
                              .reader = workers_new(server->loop, 1),
                              .writer = workers_new(server->loop, 1),
                              .poll = timer_new(server->loop, begin_check, shared),
                              .release = timer_new(server->loop, release_waiting, shared)};
    STAILQ_INIT(&shared->waiting);
    packages_open(fleet);
    AUTO_FREE struct fleet_secrets *secrets =
        fleet_secrets_read(json_text_at(server->settings, "fleet.secrets"), err);
    AUTO_FREE char *signing_key = minisign_public_write(&server->data.signing.public);
    struct joining joining = {shared, secrets, signing_key, false};
    if (!secrets || !keys_load_given(server, secrets->admin_key, err) ||
        !shared_recall(shared, err) ||
        !signed_document_change(fleet, SHARED_KEY, join, &joining, &shared->document, err))
        return false;
    if (joining.rotates &&
        !audit_write(server, NULL, "signing.rotate",
                     json_pack("{ss ss}", "to", minisign_id(&server->data.signing.public).text,
                               "publicKey", signing_key),
                     err))
        return false;
    server->identities = json_object();
    server->secrets = json_object();
    server->applied = json_object();
    server->data.extensions = json_object();
    shared_apply(shared);
    return shared_remember(shared, err);
}

bool config_sync_start(struct fleet *fleet, struct error *err) {
    struct errand *errand = errand_new(fleet->shared);
    bool ok = check(errand, err);
    if (ok)
        take_result(errand);
    errand_free(errand);
    timer_start(fleet->shared->poll, 0);
    return ok;
}
