#include "orchestrator/fleet/config/packages.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/workers.h"
#include "base/text.h"
#include "orchestrator/fleet/config/config_sync.h"
#include "orchestrator/server/access/extension_store.h"
#include "orchestrator/server/sessions/pool.h"

#define FIRST_RETRY_MS 1000
#define LAST_RETRY_MS 16000

struct packages {
    struct fleet *fleet;
    struct workers *fetcher, *sender;
    struct timer *retry;
    int64_t retry_ms;
    json_t *wanted;
    json_t *held;         /* by SHA-256: those that are here, and checked */
    struct error failure; /* of the last round; its kind is 0 if there was none */
};

struct round {
    struct packages *packages;
    json_t *wanted, *held;
};

static bool has_hash(int fd, const char *sha256, struct error *err) {
    struct digest digest;
    return lseek(fd, 0, SEEK_SET) == 0 && file_digest(fd, &digest, err) &&
           text_equals(digest.hex, sha256);
}

static bool fetch(const struct fleet *fleet, const char *sha256, const json_t *stored,
                  struct error *err) {
    int folder = fleet->server->data.extensions_fd;
    AUTO_FD int present = file_open(folder, sha256, O_RDONLY, err);
    if (present >= 0 && has_hash(present, sha256, err))
        return true;
    AUTO_FD int fd = openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_set(err, ERR_SYSTEM, "cannot make a file in the data folder: %m");
    return bucket_get_file(fleet->bucket, stored, fd, err) &&
           extension_store_keep(fleet->server, fd, sha256, err);
}

static bool remove_unwanted(void *wanted, const struct file_entry *entry, struct error *err) {
    (void)err;
    if (!json_object_get(wanted, entry->name))
        unlinkat(entry->dir_fd, entry->name, 0);
    return true;
}

/* One that fails does not keep the others away. */
static bool run_round(void *user, struct error *err) {
    struct round *round = user;
    const struct fleet *fleet = round->packages->fleet;
    const char *sha256;
    json_t *stored;
    bool ok = file_walk(fleet->server->data.extensions_fd, 1, remove_unwanted, round->wanted, err);
    json_object_foreach (round->wanted, sha256, stored) {
        struct error failure;
        if (json_object_get(round->held, sha256) || fetch(fleet, sha256, stored, &failure))
            json_object_set_new(round->held, sha256, json_true());
        else
            ok = error_set(err, failure.kind, "%s", failure.message);
    }
    return ok;
}

static void begin_round(void *user);

static void round_ended(void *user, const struct error *failure) {
    AUTO_FREE struct round *round = user;
    struct packages *packages = round->packages;
    json_auto_t *wanted = round->wanted;
    json_decref(packages->held);
    packages->held = round->held;
    if (failure && !packages->failure.kind)
        log_error("cannot fetch an extension: %s", failure->message);
    packages->failure = failure ? *failure : (struct error){0};
    pool_refill(packages->fleet->server->pool);
    if (wanted != packages->wanted)
        begin_round(packages);
    else if (failure)
        timer_start(packages->retry, packages->retry_ms);
    if (!failure || packages->retry_ms < LAST_RETRY_MS)
        packages->retry_ms = failure ? 2 * packages->retry_ms : FIRST_RETRY_MS;
}

static void begin_round(void *user) {
    struct packages *packages = user;
    const char *sha256;
    json_t *value;
    void *next;
    if (workers_pending(packages->fetcher))
        return;
    json_object_foreach_safe (packages->held, next, sha256, value)
        if (!json_object_get(packages->wanted, sha256))
            json_object_del(packages->held, sha256);
    struct round *round = memory_new(sizeof *round);
    *round = (struct round){packages, json_incref(packages->wanted), json_copy(packages->held)};
    workers_run(packages->fetcher, run_round, round_ended, round);
}

void packages_open(struct fleet *fleet) {
    uv_loop_t *loop = fleet->server->loop;
    struct packages *packages = fleet->packages = memory_new(sizeof *packages);
    *packages = (struct packages){.fleet = fleet,
                                  .fetcher = workers_new(loop, 1),
                                  .sender = workers_new(loop, 1),
                                  .retry = timer_new(loop, begin_round, packages),
                                  .retry_ms = FIRST_RETRY_MS,
                                  .held = json_object()};
}

void packages_want(struct fleet *fleet, json_t *wanted) {
    struct packages *packages = fleet->packages;
    if (json_equal(packages->wanted, wanted) && !packages->failure.kind)
        return;
    json_decref(packages->wanted);
    packages->wanted = json_incref(wanted);
    begin_round(packages);
}

bool packages_are_coming(const struct fleet *fleet) {
    return workers_pending(fleet->packages->fetcher) && !fleet->packages->failure.kind;
}

bool packages_check_one(const struct fleet *fleet, const json_t *record, struct error *err) {
    if (!fleet || json_object_get(fleet->packages->held, json_text_or(record, "sha256", "")))
        return true;
    const struct error *failure = &fleet->packages->failure;
    return error_set(err, ERR_UNAVAILABLE,
                     "this node does not have the extension %s from the bucket yet; try again%s%s",
                     json_text_or(record, "name", ""),
                     failure->kind ? ", or install it again: " : "",
                     failure->kind ? failure->message : "");
}

bool packages_check(const struct fleet *fleet, const json_t *records, struct error *err) {
    for (size_t i = 0; i < json_array_size(records); i++)
        if (!packages_check_one(fleet, json_array_get(records, i), err))
            return false;
    return true;
}

struct sending {
    struct fleet *fleet;
    int fd;
    json_t *change, *stored;
    void (*on_done)(void *user, const struct error *failure);
    void *user;
};

static bool send_package(void *user, struct error *err) {
    struct sending *sending = user;
    const char *sha256 = json_text_or(sending->change, "record.sha256", "");
    AUTO_FREE char *key = memory_format("extensions/%s", sha256);
    lseek(sending->fd, 0, SEEK_SET);
    sending->stored = bucket_put_file(sending->fleet->bucket, key, sending->fd, err);
    if (!sending->stored) {
        err->kind = ERR_UNAVAILABLE;
        return error_prefix(err, "the package did not reach the fleet's bucket; install it again");
    }
    return text_equals(json_text_at(sending->stored, "sha256"), sha256) ||
           error_set(err, ERR_SYSTEM, "the package changed on this node's disk; install it again");
}

static void sent(void *user, const struct error *failure) {
    AUTO_FREE struct sending *sending = user;
    json_auto_t *change = sending->change, *stored = sending->stored;
    struct error err;
    if (failure) {
        sending->on_done(sending->user, failure);
        return;
    }
    /* This only saves a fetch, so it may fail. */
    extension_store_keep(sending->fleet->server, sending->fd, json_text_at(stored, "sha256"), &err);
    json_object_set(change, "package", stored);
    config_sync_change(sending->fleet, shared_set_extension, json_incref(change), sending->on_done,
                       sending->user);
}

void packages_install(struct fleet *fleet, int fd, json_t *change,
                      void (*on_done)(void *user, const struct error *failure), void *user) {
    json_auto_t *taken = change;
    if (workers_pending(fleet->packages->sender) >= PACKAGES_MAX_SENDING) {
        on_done(user, &(struct error){ERR_LIMIT, "too many packages wait for the fleet's bucket; "
                                                 "try again when they are sent"});
        return;
    }
    struct sending *sending = memory_new(sizeof *sending);
    *sending = (struct sending){fleet, fd, json_incref(taken), NULL, on_done, user};
    workers_run(fleet->packages->sender, send_package, sent, sending);
}
