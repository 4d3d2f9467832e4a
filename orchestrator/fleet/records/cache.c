#include "orchestrator/fleet/records/cache.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/workers.h"
#include "base/text.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/fleet/records/evidence_transfer.h"
#include "orchestrator/fleet/records/records.h"
#include "orchestrator/fleet/records/session_index.h"
#include "orchestrator/fleet/records/session_store_parts.h"
#include "orchestrator/fleet/records/upload_queue.h"

#define FETCHES_FOR_A_REQUEST 4
#define TRIM_DELAY_MS 1000

/* One request's need, which lasts as long as the request. */
struct need {
    struct fleet *fleet;
    struct request *request;
    session_handler *handler;
    json_t *ids, *argument;
    size_t next, awaited;
    struct error failure;
};

struct share {
    SLIST_ENTRY(share) link;
    struct need *need;
};

struct fetch {
    LIST_ENTRY(fetch) link;
    struct fleet *fleet;
    char id[TEXT_NAME_SIZE];
    struct signed_document document;
    struct error refusal; /* of the audit log */
    SLIST_HEAD(, share) shares;
};

struct cache {
    LIST_HEAD(, fetch) fetches;
    struct timer *trim;
    bool trimming;
};

static bool evict(void *fleet, struct error *err) {
    return evidence_transfer_evict(fleet, 0, err);
}

static void evicted(void *user, const struct error *failure) {
    ((struct fleet *)user)->archive->cache->trimming = false;
    if (failure)
        log_error("cannot trim the cache of sessions: %s", failure->message);
}

static void trim(void *user) {
    struct fleet *fleet = user;
    if (fleet->archive->cache->trimming) {
        cache_trim(fleet);
        return;
    }
    fleet->archive->cache->trimming = true;
    workers_run(fleet->archive->downloads, evict, evicted, fleet);
}

void cache_trim(struct fleet *fleet) {
    timer_ensure(fleet->archive->cache->trim, TRIM_DELAY_MS);
}

struct cache *cache_new(struct fleet *fleet) {
    struct cache *cache = memory_new(sizeof *cache);
    cache->trim = timer_new(fleet->server->loop, trim, fleet);
    timer_start(cache->trim, 0);
    return cache;
}

static bool download(void *user, struct error *err) {
    struct fetch *fetch = user;
    AUTO_FREE char *key = records_key(fetch->id);
    bool ok =
        signed_document_read(fetch->fleet, key, &fetch->document, err) &&
        session_index_put(fetch->fleet, fetch->id, &fetch->document, SESSION_INDEX_IF_NEWER, err);
    const json_t *content = fetch->document.content;
    if (ok && json_at(content, "erasure"))
        return error_set(err, ERR_NOT_FOUND, "it has just been erased");
    if (ok && !json_at(content, "files"))
        return error_set(err, ERR_SYSTEM, "its folder is missing, and it was never uploaded");
    if (ok && evidence_transfer_download(fetch->fleet, fetch->id, content, err))
        return true;
    evidence_transfer_discard(fetch->fleet, fetch->id);
    if (err->kind != ERR_UNAVAILABLE) /* it is no fault of the request */
        err->kind = ERR_SYSTEM;
    return false;
}

static bool place(void *user, struct error *err) {
    struct fetch *fetch = user;
    *err = fetch->refusal;
    if (!fetch->refusal.kind && audit_sync(fetch->fleet->server, err) &&
        evidence_transfer_place(fetch->fleet, fetch->id, fetch->document.content, err))
        return true;
    evidence_transfer_discard(fetch->fleet, fetch->id);
    return false;
}

static void proceed(struct need *need);

static void fetched(void *user, const struct error *failure) {
    struct fetch *fetch = user;
    LIST_REMOVE(fetch, link);
    upload_queue_take_news(fetch->fleet);
    while (!SLIST_EMPTY(&fetch->shares)) {
        AUTO_FREE struct share *share = SLIST_FIRST(&fetch->shares);
        SLIST_REMOVE_HEAD(&fetch->shares, link);
        if (failure)
            error_set(&share->need->failure, failure->kind,
                      "cannot get the session %s from the bucket: %s", fetch->id, failure->message);
        share->need->awaited--;
        proceed(share->need);
    }
    signed_document_clear(&fetch->document);
    free(fetch);
}

/* The audit log accounts for every folder in sessions/, before it is there. */
static void downloaded(void *user, const struct error *failure) {
    struct fetch *fetch = user;
    const json_t *content = fetch->document.content;
    struct error err;
    if (failure) {
        fetched(fetch, failure);
        return;
    }
    if (!audit_write(fetch->fleet->server, NULL, "fetch",
                     json_pack("{ss sO* sO*}", "session", fetch->id, "identity",
                               json_at(content, "record.identity"), "sha256",
                               json_at(content, "seal")),
                     &err))
        fetch->refusal = err;
    workers_run(fetch->fleet->archive->downloads, place, fetched, fetch);
}

static void await_fetch(struct need *need, const char *id) {
    struct archive *archive = need->fleet->archive;
    struct fetch *fetch;
    LIST_FOREACH (fetch, &archive->cache->fetches, link)
        if (text_equals(fetch->id, id))
            break;
    if (!fetch) {
        fetch = memory_new(sizeof *fetch);
        fetch->fleet = need->fleet;
        TEXT_SET(fetch->id, id);
        LIST_INSERT_HEAD(&archive->cache->fetches, fetch, link);
        workers_run(archive->downloads, download, downloaded, fetch);
    }
    struct share *share = memory_new(sizeof *share);
    share->need = need;
    SLIST_INSERT_HEAD(&fetch->shares, share, link);
    need->awaited++;
}

/* In this order, since sealing moves it at any moment. */
static bool is_here(const struct server *server, const char *id) {
    return faccessat(server->data.live_fd, id, F_OK, 0) == 0 ||
           faccessat(server->data.sessions_fd, id, F_OK, 0) == 0;
}

static void fetch_more(struct need *need) {
    while (!need->failure.kind && need->awaited < FETCHES_FOR_A_REQUEST &&
           need->next < json_array_size(need->ids)) {
        const char *id = json_string_value(json_array_get(need->ids, need->next++));
        if (!is_here(need->fleet->server, id))
            await_fetch(need, id);
    }
}

static void proceed(struct need *need) {
    if (http_is_gone(need->request))
        error_set(&need->failure, ERR_UNAVAILABLE, "the client has gone");
    fetch_more(need);
    if (need->awaited)
        return;
    /* An answer frees the need. */
    struct error err = need->failure;
    struct request *request = need->request;
    json_auto_t *argument = json_incref(need->argument);
    if (err.kind || !need->handler(request, argument, &err))
        http_reply_error(request, &err);
}

static void release(void *user) {
    struct need *need = user;
    catalog_run_unsynced(
        need->fleet->server->catalog,
        "UPDATE archive SET used_ms = ? WHERE id IN (SELECT value FROM json_each(?))",
        json_pack("[IO]", (json_int_t)clock_wall_ms(), need->ids), NULL, NULL);
    evidence_transfer_pin(need->fleet, need->ids, -1);
    cache_trim(need->fleet);
    json_decref(need->ids);
    json_decref(need->argument);
    free(need);
}

static bool defer(struct request *request, const json_t *ids, const json_t *argument,
                  session_handler *handler) {
    if (request->on_release == release) /* this is the handler's second run */
        return false;
    struct need *need = memory_new(sizeof *need);
    *need = (struct need){((struct server *)request->owner)->fleet, request, handler,
                          .ids = json_deep_copy(ids)};
    request->on_release = release;
    request->release_user = need;
    evidence_transfer_pin(need->fleet, need->ids, 1);
    fetch_more(need);
    need->argument = need->awaited ? json_deep_copy(argument) : NULL;
    return need->awaited;
}

bool cache_defers_all(struct request *request, const json_t *ids, session_handler *handler) {
    return ((struct server *)request->owner)->fleet && defer(request, ids, ids, handler);
}

bool cache_defers(struct request *request, const json_t *record, session_handler *handler) {
    const struct server *server = request->owner;
    const char *id = json_text_at(record, "id");
    struct error err;
    if (!server->fleet || !api_check_not_erased(record, &err))
        return false;
    if (!json_bool_or(record, "sealed", false) && !is_here(server, id)) {
        if (api_check_not_lost(record, &err))
            error_set(&err, ERR_UNAVAILABLE,
                      "the session %s is not in the bucket yet, and its own node did not answer; "
                      "try again",
                      id);
        http_reply_error(request, &err);
        return true;
    }
    json_auto_t *ids = json_pack("[s]", id);
    return defer(request, ids, record, handler);
}
