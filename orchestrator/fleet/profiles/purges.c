#include "orchestrator/fleet/profiles/purges.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/workers.h"
#include "base/text.h"
#include "orchestrator/s3/bucket_list.h"

#include <stdatomic.h>

#define FOLDER "purges"
#define FORMAT 1
#define FIRST_RETRY_MS 250
#define LAST_RETRY_MS 30000

struct purges {
    struct bucket *bucket;
    struct workers *worker;
    struct timer *timer;
    uv_async_t wake;
    int fd;
    int64_t retry_ms;
    atomic_size_t ordered;
    size_t taken; /* how many had been ordered when the running pass began */
    size_t done;  /* the same for the last pass that succeeded */
};

struct generations {
    const char *folder;
    int64_t before;
    json_t *prefixes;
};

static bool add_generation(void *user, const struct bucket_entry *entry, struct error *err) {
    (void)err;
    const struct generations *found = user;
    struct span rest = span_of(entry->key + strlen(found->folder));
    int64_t generation = 0;
    if (!text_to_number(span_cut(&rest, '/'), 0, INT64_MAX, &generation) ||
        generation >= found->before)
        return true;
    AUTO_FREE char *prefix = memory_format("%s%lld/", found->folder, (long long)generation);
    if (!json_lists(found->prefixes, prefix))
        json_array_append_new(found->prefixes, json_string(prefix));
    return true;
}

static bool find_generations(struct bucket *bucket, json_t *order, struct error *err) {
    AUTO_FREE char *folder = memory_format("profiles/%s/", json_text_at(order, "identity"));
    struct generations found = {folder, json_int_or(order, "before", 0), json_array()};
    json_put(order, "prefixes", found.prefixes);
    return bucket_list(bucket, folder, NULL, add_generation, &found, err);
}

static bool carry_out(void *user, const struct file_entry *entry, struct error *err) {
    const struct purges *purges = user;
    AUTO_BYTES struct bytes text = {.limit = MIB};
    if (!text_ends(entry->name, ".json")) /* a draft */
        return true;
    if (!file_read(entry->dir_fd, entry->name, &text, err))
        return false;
    json_auto_t *order = json_read_document(bytes_span(&text), err);
    if (json_int_or(order, "formatVersion", 0) != FORMAT) {
        log_error(FOLDER "/%s is damaged, or from a newer Vitrine; remove it, or upgrade",
                  entry->name);
        return true;
    }
    if (json_text_at(order, "identity") && !find_generations(purges->bucket, order, err))
        return false;
    size_t index;
    json_t *prefix;
    json_array_foreach (json_at(order, "prefixes"), index, prefix)
        if (json_string_length(prefix) &&
            !bucket_purge(purges->bucket, json_string_value(prefix),
                          json_bool_or(order, "olderOnly", false), err))
            return false;
    return file_remove_tree(entry->dir_fd, entry->name, err);
}

static bool run_pass(void *purges, struct error *err) {
    return file_walk(((struct purges *)purges)->fd, 1, carry_out, purges, err);
}

static void on_pass_done(void *user, const struct error *failure) {
    struct purges *purges = user;
    if (failure && !purges->retry_ms)
        log_error("old profile data stays in the bucket for now: %s", failure->message);
    if (!failure)
        purges->done = purges->taken;
    purges->retry_ms = failure ? 2 * purges->retry_ms + FIRST_RETRY_MS : 0;
    if (purges->retry_ms > LAST_RETRY_MS)
        purges->retry_ms = LAST_RETRY_MS;
    timer_start(purges->timer, purges->retry_ms);
}

static void start_pass(void *user) {
    struct purges *purges = user;
    if (workers_pending(purges->worker) || !purges_pending(purges))
        return;
    purges->taken = purges->ordered;
    workers_run(purges->worker, run_pass, on_pass_done, purges);
}

static void on_wake(uv_async_t *handle) {
    timer_ensure(((struct purges *)handle->data)->timer, 0);
}

static void store_order(struct purges *purges, const json_t *order) {
    char id[17];
    struct error err;
    crypto_random_hex(id, sizeof id - 1);
    AUTO_FREE char *name = memory_format("%s.json", id), *text = json_compact(order);
    if (!file_replace(purges->fd, name, span_of(text), 0600, &err))
        log_error("this stays in the bucket, so remove it by hand: %s: %s", text, err.message);
    purges->ordered++;
    uv_async_send(&purges->wake);
}

void purges_order(struct purges *purges, json_t *prefixes, bool older_only) {
    json_auto_t *order = json_pack("{si so sb}", "formatVersion", FORMAT, "prefixes", prefixes,
                                   "olderOnly", older_only);
    if (json_array_size(prefixes))
        store_order(purges, order);
}

void purges_order_generations(struct purges *purges, const char *identity, int64_t before) {
    json_auto_t *order = json_pack("{si ss sI}", "formatVersion", FORMAT, "identity", identity,
                                   "before", (json_int_t)before);
    store_order(purges, order);
}

size_t purges_pending(const struct purges *purges) {
    return purges->ordered - purges->done;
}

static bool count_order(void *purges, const struct file_entry *entry, struct error *err) {
    (void)entry;
    (void)err;
    ((struct purges *)purges)->ordered++;
    return true;
}

struct purges *purges_new(const struct node *node, struct error *err) {
    struct purges *purges = memory_new(sizeof *purges);
    purges->bucket = node->bucket;
    purges->worker = workers_new(node->loop, 1);
    purges->timer = timer_new(node->loop, start_pass, purges);
    purges->wake.data = purges;
    uv_async_init(node->loop, &purges->wake, on_wake);
    timer_start(purges->timer, 0);
    purges->fd = file_make_folder(node->data->fd, FOLDER, err);
    return purges->fd >= 0 && file_walk(purges->fd, 1, count_order, purges, err) ? purges : NULL;
}
