#include "orchestrator/fleet/config/packages.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/workers.h"
#include "base/text.h"
#include "orchestrator/s3/bucket_file.h"
#include "orchestrator/store/package_folder.h"

#define FIRST_RETRY_MS 1000
#define LAST_RETRY_MS 16000

struct packages {
    const struct node *node;
    struct workers *fetcher, *sender;
    struct timer *retry;
    int64_t retry_ms;
    json_t *wanted;
    json_t *held;         /* by SHA-256: those that are here, and checked */
    struct error failure; /* of the last round; its kind is 0 if there was none */
    void (*on_fetched)(void *user);
    void *user;
};

/* One attempt to fetch everything that is missing. */
struct round {
    struct packages *packages;
    json_t *wanted, *held;
};

static bool is_present(int folder, const char *sha256) {
    struct error err;
    struct digest digest;
    AUTO_FD int fd = file_open(folder, sha256, O_RDONLY, &err);
    return fd >= 0 && file_digest(fd, &digest, &err) && text_equals(digest.hex, sha256);
}

static bool fetch(const struct node *node, const char *sha256, const json_t *stored,
                  struct error *err) {
    int folder = node->data->extensions_fd;
    if (is_present(folder, sha256))
        return true;
    AUTO_FD int fd = package_folder_make_file(folder, err);
    if (fd < 0 || !bucket_get_file(node->bucket, stored, fd, err))
        return false;
    return package_folder_keep(folder, fd, sha256, err);
}

/* A package that fails does not keep the others away. */
static bool run_round(void *user, struct error *err) {
    struct round *round = user;
    const struct node *node = round->packages->node;
    const char *sha256;
    json_t *stored;
    bool ok = package_folder_sweep(node->data->extensions_fd, round->wanted, err);
    json_object_foreach (round->wanted, sha256, stored) {
        struct error failure;
        if (json_object_get(round->held, sha256) || fetch(node, sha256, stored, &failure))
            json_object_set_new(round->held, sha256, json_true());
        else
            ok = error_set(err, failure.kind, "%s", failure.message);
    }
    return ok;
}

static void begin_round(void *user);

static void on_round_ended(void *user, const struct error *failure) {
    AUTO_FREE struct round *round = user;
    struct packages *packages = round->packages;
    json_auto_t *wanted = round->wanted;
    json_decref(packages->held);
    packages->held = round->held;
    if (failure && !packages->failure.kind)
        log_error("cannot fetch an extension: %s", failure->message);
    packages->failure = failure ? *failure : (struct error){0};
    if (wanted != packages->wanted)
        begin_round(packages);
    else if (failure)
        timer_start(packages->retry, packages->retry_ms);
    if (!failure)
        packages->retry_ms = FIRST_RETRY_MS;
    else if (packages->retry_ms < LAST_RETRY_MS)
        packages->retry_ms *= 2;
    packages->on_fetched(packages->user);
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
    workers_run(packages->fetcher, run_round, on_round_ended, round);
}

struct packages *packages_new(const struct node *node, void (*on_fetched)(void *user), void *user) {
    struct packages *packages = memory_new(sizeof *packages);
    *packages = (struct packages){.node = node,
                                  .fetcher = workers_new(node->loop, 1),
                                  .sender = workers_new(node->loop, 1),
                                  .retry = timer_new(node->loop, begin_round, packages),
                                  .retry_ms = FIRST_RETRY_MS,
                                  .held = json_object(),
                                  .on_fetched = on_fetched,
                                  .user = user};
    return packages;
}

void packages_want(struct packages *packages, json_t *wanted) {
    if (json_equal(packages->wanted, wanted) && !packages->failure.kind)
        return;
    json_decref(packages->wanted);
    packages->wanted = json_incref(wanted);
    begin_round(packages);
}

bool packages_are_coming(const struct packages *packages) {
    return workers_pending(packages->fetcher) && !packages->failure.kind;
}

bool packages_check(const struct packages *packages, const char *name, const char *sha256,
                    struct error *err) {
    if (json_object_get(packages->held, sha256))
        return true;
    return error_set(err, ERR_UNAVAILABLE,
                     "this node does not have the extension %s from the bucket yet; try again%s%s",
                     name, packages->failure.kind ? ", or install it again: " : "",
                     packages->failure.message);
}

struct upload {
    const struct node *node;
    int fd;
    struct digest sha256;
    json_t *stored;
    result_fn *on_sent;
    void *user;
};

json_t *packages_put(const struct node *node, int fd, const char *sha256, struct error *err) {
    AUTO_FREE char *key = memory_format("extensions/%s", sha256);
    json_auto_t *stored = bucket_put_file(node->bucket, key, fd, err);
    if (text_equals(json_text_at(stored, "sha256"), sha256))
        return json_incref(stored);
    if (stored)
        error_set(err, ERR_SYSTEM, "the package changed on the disk; install it again");
    else
        err->kind = ERR_UNAVAILABLE;
    return NULL;
}

static bool send_package(void *user, struct error *err) {
    struct upload *upload = user;
    upload->stored = packages_put(upload->node, upload->fd, upload->sha256.hex, err);
    if (!upload->stored && err->kind == ERR_UNAVAILABLE)
        error_prefix(err, "the package did not reach the fleet's bucket; install it again");
    return upload->stored != NULL;
}

static void on_package_sent(void *user, const struct error *failure) {
    AUTO_FREE struct upload *upload = user;
    json_auto_t *stored = upload->stored;
    struct error err;
    if (!failure) /* The copy only saves a fetch, so it may fail. */
        package_folder_keep(upload->node->data->extensions_fd, upload->fd, upload->sha256.hex,
                            &err);
    upload->on_sent(upload->user, failure ? NULL : stored, failure);
}

void packages_send(struct packages *packages, int fd, const char *sha256, result_fn *on_sent,
                   void *user) {
    static const struct error too_many = {
        ERR_LIMIT, "too many packages wait for the fleet's bucket; try again when they are sent"};
    if (workers_pending(packages->sender) >= PACKAGES_MAX_SENDING) {
        callback_result(packages->node->loop, on_sent, user, NULL, &too_many);
        return;
    }
    struct upload *upload = memory_new(sizeof *upload);
    *upload = (struct upload){.node = packages->node, .fd = fd, .on_sent = on_sent, .user = user};
    TEXT_SET(upload->sha256.hex, sha256);
    workers_run(packages->sender, send_package, on_package_sent, upload);
}
