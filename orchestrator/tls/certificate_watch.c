#include "orchestrator/tls/certificate_watch.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"

#include <errno.h>
#include <openssl/ssl.h>

#define LOOK_MS 1000
#define FILE_LIMIT (256 * KIB)

struct version {
    struct digest chain, key;
};

struct certificate_watch {
    uv_loop_t *loop;
    const char *chain_path, *key_path;
    struct timer *timer;
    struct certificate_pair current, next; /* `next` has no context if nothing has changed */
    struct version current_version, next_version;
    struct error logged;
};

static bool read_file(const char *setting, const char *path, struct bytes *out, struct error *err) {
    struct stat status;
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return error_set(err, ERR_INVALID, "cannot read %.300s: %m; %s %s", path,
                         errno == EACCES ? "let the server's user read the file in"
                                         : "correct the path in",
                         setting);
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || (size_t)status.st_size > out->limit)
        return error_set(err, ERR_INVALID, "%.300s is not a file of up to %zu KiB; correct %s",
                         path, out->limit / KIB, setting);
    return file_read_all(fd, out, err) || error_prefix(err, "%.300s", path);
}

static bool read_if_changed(void *user, struct error *err) {
    struct certificate_watch *watch = user;
    AUTO_BYTES struct bytes chain = {.limit = FILE_LIMIT}, key = {.limit = FILE_LIMIT};
    if (!read_file("tls.certificate", watch->chain_path, &chain, err) ||
        !read_file("tls.key", watch->key_path, &key, err))
        return false;
    time_t now = time(NULL);
    watch->next_version =
        (struct version){crypto_digest(bytes_span(&chain)), crypto_digest(bytes_span(&key))};
    bool is_same = !memcmp(&watch->next_version, &watch->current_version, sizeof(struct version));
    bool ok = (is_same && now <= watch->current.ends_at) ||
              certificate_pair_read((struct pem_file){watch->chain_path, bytes_span(&chain)},
                                    (struct pem_file){watch->key_path, bytes_span(&key)}, now,
                                    &watch->next, err);
    if (key.data)
        sodium_memzero(key.data, key.len);
    return ok;
}

/* Each open connection holds a reference to the context that it began with. */
static void take_next(struct certificate_watch *watch) {
    SSL_CTX_free(watch->current.context);
    watch->current = watch->next;
    watch->current_version = watch->next_version;
    watch->next.context = NULL;
}

static void on_read(void *user, const struct error *failure) {
    struct certificate_watch *watch = user;
    if (failure && !text_equals(failure->message, watch->logged.message))
        log_error("keeping the TLS certificate that ends at %s: %s", watch->current.end_date,
                  failure->message);
    watch->logged = failure ? *failure : (struct error){0};
    if (watch->next.context) {
        take_next(watch);
        log_info("loaded a new TLS certificate, which ends at %s", watch->current.end_date);
    }
    timer_start(watch->timer, LOOK_MS);
}

static void look(void *user) {
    struct certificate_watch *watch = user;
    job_run(watch->loop, read_if_changed, on_read, watch);
}

struct certificate_watch *certificate_watch_new(uv_loop_t *loop, const char *chain_path,
                                                const char *key_path, struct error *err) {
    struct certificate_watch *watch = memory_new(sizeof *watch);
    *watch =
        (struct certificate_watch){.loop = loop, .chain_path = chain_path, .key_path = key_path};
    if (!read_if_changed(watch, err)) {
        free(watch);
        return NULL;
    }
    take_next(watch);
    watch->timer = timer_new(loop, look, watch);
    timer_start(watch->timer, LOOK_MS);
    return watch;
}

const struct certificate_pair *certificate_watch_current(const struct certificate_watch *watch) {
    return &watch->current;
}
