#include "orchestrator/fleet/records/cache.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/fleet/records/session_document.h"
#include "orchestrator/store/record.h"

#include <sys/queue.h>

#define FETCHES_FOR_A_READER 4
#define TRIM_DELAY_MS 1000

/* One call of cache_open. */
struct reader {
    struct cache *cache;
    const json_t *records;
    const bool *is_abandoned;
    size_t next, awaited;
    struct error failure;
    done_fn *on_open;
    void *user;
};

struct waiter {
    SLIST_ENTRY(waiter) link;
    struct reader *reader;
};

struct fetch {
    LIST_ENTRY(fetch) link;
    struct cache *cache;
    char id[TEXT_NAME_SIZE];
    struct signed_document document;
    struct error refusal; /* of the audit log */
    SLIST_HEAD(, waiter) waiters;
};

struct cache {
    const struct node *node;
    struct session_index *index;
    struct evidence_transfer *transfer;
    struct catalog *catalog;
    struct audit_log *audit;
    struct workers *downloads;
    LIST_HEAD(, fetch) fetches;
    struct timer *trim;
    bool is_trimming;
};

static bool evict(void *user, struct error *err) {
    return evidence_transfer_evict(((struct cache *)user)->transfer, 0, err);
}

static void on_evicted(void *user, const struct error *failure) {
    ((struct cache *)user)->is_trimming = false;
    if (failure)
        log_error("cannot trim the cache of sessions: %s", failure->message);
}

static void on_trim_due(void *user) {
    struct cache *cache = user;
    if (cache->is_trimming) {
        cache_trim(cache);
        return;
    }
    cache->is_trimming = true;
    workers_run(cache->downloads, evict, on_evicted, cache);
}

void cache_trim(struct cache *cache) {
    timer_ensure(cache->trim, TRIM_DELAY_MS);
}

struct cache *cache_new(struct session_index *index, struct evidence_transfer *transfer,
                        struct catalog *catalog, struct audit_log *audit,
                        struct workers *downloads) {
    const struct node *node = session_index_node(index);
    struct cache *cache = memory_new(sizeof *cache);
    *cache = (struct cache){node,
                            index,
                            transfer,
                            catalog,
                            audit,
                            downloads,
                            .trim = timer_new(node->loop, on_trim_due, cache)};
    timer_start(cache->trim, 0);
    return cache;
}

static bool download(void *user, struct error *err) {
    struct fetch *fetch = user;
    const struct cache *cache = fetch->cache;
    if (session_document_read(cache->node, fetch->id, &fetch->document, err) &&
        session_index_put(cache->index, fetch->id, &fetch->document, SESSION_INDEX_READ, err)) {
        const json_t *content = fetch->document.content;
        if (json_at(content, "erasure"))
            return error_set(err, ERR_NOT_FOUND, "it has just been erased");
        if (!json_at(content, "files"))
            return error_set(err, ERR_SYSTEM, "its folder is missing, and it was never uploaded");
        if (evidence_transfer_download(cache->transfer, fetch->id, content, err))
            return true;
    }
    evidence_transfer_discard(cache->transfer, fetch->id);
    if (err->kind != ERR_UNAVAILABLE) /* the reader is not at fault */
        err->kind = ERR_SYSTEM;
    return false;
}

static bool place(void *user, struct error *err) {
    const struct fetch *fetch = user;
    const struct cache *cache = fetch->cache;
    *err = fetch->refusal;
    if (!fetch->refusal.kind && audit_sync(cache->audit, err) &&
        evidence_transfer_place(cache->transfer, fetch->id, fetch->document.content, err))
        return true;
    evidence_transfer_discard(cache->transfer, fetch->id);
    return false;
}

static void proceed(struct reader *reader);

static void on_fetched(void *user, const struct error *failure) {
    AUTO_FREE struct fetch *fetch = user;
    LIST_REMOVE(fetch, link);
    session_index_emit(fetch->cache->index);
    while (!SLIST_EMPTY(&fetch->waiters)) {
        AUTO_FREE struct waiter *waiter = SLIST_FIRST(&fetch->waiters);
        SLIST_REMOVE_HEAD(&fetch->waiters, link);
        if (failure)
            error_set(&waiter->reader->failure, failure->kind,
                      "cannot get the session %s from the bucket: %s", fetch->id, failure->message);
        waiter->reader->awaited--;
        proceed(waiter->reader);
    }
    signed_document_clear(&fetch->document);
}

/* The audit log accounts for every folder in sessions/ before the folder is there. */
static void on_downloaded(void *user, const struct error *failure) {
    struct fetch *fetch = user;
    const json_t *content = fetch->document.content;
    struct error err;
    if (failure) {
        on_fetched(fetch, failure);
        return;
    }
    json_t *fields =
        json_pack("{ss sO* sO*}", "session", fetch->id, "identity",
                  json_at(content, "record.identity"), "sha256", json_at(content, "seal"));
    if (!audit_write(fetch->cache->audit, NULL, "fetch", fields, &err))
        fetch->refusal = err;
    workers_run(fetch->cache->downloads, place, on_fetched, fetch);
}

static void await_fetch(struct reader *reader, const char *id) {
    struct cache *cache = reader->cache;
    struct fetch *fetch;
    LIST_FOREACH (fetch, &cache->fetches, link)
        if (text_equals(fetch->id, id))
            break;
    if (!fetch) {
        fetch = memory_new(sizeof *fetch);
        fetch->cache = cache;
        TEXT_SET(fetch->id, id);
        LIST_INSERT_HEAD(&cache->fetches, fetch, link);
        workers_run(cache->downloads, download, on_downloaded, fetch);
    }
    struct waiter *waiter = memory_new(sizeof *waiter);
    waiter->reader = reader;
    SLIST_INSERT_HEAD(&fetch->waiters, waiter, link);
    reader->awaited++;
}

static void provide(struct reader *reader, const json_t *record) {
    const struct data_folder *data = reader->cache->node->data;
    const char *id = json_text_at(record, "id");
    /* Sealing may move the folder at any moment, so live/ comes first. */
    if (faccessat(data->live_fd, id, F_OK, 0) == 0 ||
        faccessat(data->sessions_fd, id, F_OK, 0) == 0)
        return;
    if (json_bool_or(record, "sealed", false))
        await_fetch(reader, id);
    else if (record_check_not_lost(record, &reader->failure))
        error_set(&reader->failure, ERR_UNAVAILABLE,
                  "the session %s is not in the bucket yet, and its own node did not answer; "
                  "try again",
                  id);
}

static void proceed(struct reader *reader) {
    struct error *failure = &reader->failure;
    if (*reader->is_abandoned)
        error_set(failure, ERR_UNAVAILABLE, "the client has gone");
    while (!failure->kind && reader->awaited < FETCHES_FOR_A_READER &&
           reader->next < json_array_size(reader->records))
        provide(reader, json_array_get(reader->records, reader->next++));
    if (reader->awaited)
        return;
    callback_done(reader->cache->node->loop, reader->on_open, reader->user,
                  failure->kind ? failure : NULL);
    free(reader);
}

void cache_open(struct cache *cache, const json_t *records, const bool *is_abandoned,
                done_fn *on_open, void *user) {
    struct reader *reader = memory_new(sizeof *reader);
    *reader = (struct reader){cache, records, is_abandoned, .on_open = on_open, .user = user};
    for (size_t i = 0; i < json_array_size(records); i++)
        evidence_transfer_pin(cache->transfer, json_text_at(json_array_get(records, i), "id"), 1);
    proceed(reader);
}

void cache_close(struct cache *cache, const json_t *records) {
    json_t *ids = json_array(), *record;
    size_t at;
    json_array_foreach (records, at, record) {
        evidence_transfer_pin(cache->transfer, json_text_at(record, "id"), -1);
        json_array_append(ids, json_at(record, "id"));
    }
    catalog_do_unsynced(
        cache->catalog,
        "UPDATE archive SET used_ms = ? WHERE id IN (SELECT value FROM json_each(?))",
        json_pack("[Io]", (json_int_t)clock_wall_ms(), ids), NULL, NULL);
    cache_trim(cache);
}
