#include "orchestrator/fleet/records/fleet_session_store.h"

#include "base/logging.h"
#include "base/memory.h"
#include "orchestrator/data/catalog/search_terms.h"
#include "orchestrator/fleet/records/audit_copy.h"
#include "orchestrator/fleet/records/audit_shipping.h"
#include "orchestrator/fleet/records/catalog_sync.h"
#include "orchestrator/fleet/records/document_lookup.h"
#include "orchestrator/fleet/records/expiry.h"
#include "orchestrator/fleet/records/log_fetch.h"
#include "orchestrator/fleet/records/lost_sessions.h"
#include "orchestrator/fleet/records/session_document.h"
#include "orchestrator/fleet/records/snapshot_fetch.h"
#include "orchestrator/fleet/records/snapshot_writer.h"
#include "orchestrator/store/record.h"

#define THREADS 6

struct fleet_session_store {
    struct session_store store;
    struct node *node;
    struct peers *peers;
    struct audit_log *audit;
    struct disk *disk;
    /* These are apart, so that a long transfer never holds up a session's start or a look-up. */
    struct workers *starts, *lookups, *downloads;
    struct session_index *index;
    struct cache *cache;
    struct upload_queue *queue;
    struct lost_sessions *lost;
    struct catalog_sync *sync;
    struct snapshot_writer *snapshots;
    struct audit_shipping *shipping;
};

/* A call that goes on after the catalog has answered. It has one of the callbacks. */
struct call {
    struct fleet_session_store *fleet;
    void *user;
    done_fn *on_done;
    result_fn *on_result;
    void (*on_recalled)(void *user, bool is_stored);
    json_t *record;
};

static struct fleet_session_store *fleet_of(const struct session_store *store) {
    return (struct fleet_session_store *)store;
}

static struct call *call_new(struct session_store *store, struct call fields) {
    struct call *call = memory_new(sizeof *call);
    *call = fields;
    call->fleet = fleet_of(store);
    return call;
}

static void finish(void *user, const struct error *failure) {
    AUTO_FREE struct call *call = user;
    if (call->on_done)
        call->on_done(call->user, failure);
    else if (failure)
        log_error("%s", failure->message);
    json_decref(call->record);
}

static bool begin_document(void *user, json_t *content, struct error *err) {
    (void)err;
    const struct call *call = user;
    const struct node *node = call->fleet->node;
    if (!json_object_size(content))
        json_object_update_new(content, json_pack("{ss ss sO so}", "node", node->name, "instance",
                                                  node->instance, "record", call->record, "facts",
                                                  search_terms_of_session(call->record, NULL)));
    return true;
}

static bool write_first_document(void *user, struct error *err) {
    static const char owe[] = "INSERT OR IGNORE INTO archive (id, own, owed) VALUES (?, 1, 1)";
    struct call *call = user;
    struct session_index *index = call->fleet->index;
    const char *id = json_text_at(call->record, "id");
    AUTO_DOCUMENT struct signed_document document = {0};
    if (session_index_do(index, owe, json_pack("[s]", id), err) &&
        session_document_change(index, id, begin_document, call, &document, err))
        return true;
    return error_prefix(err, "it could not be put on record in the bucket");
}

static void on_row_inserted(void *user, const struct error *failure) {
    struct call *call = user;
    if (failure)
        finish(call, failure);
    else
        workers_run(call->fleet->starts, write_first_document, finish, call);
}

static void create(struct session_store *store, const json_t *record, const json_t *policy,
                   done_fn *on_done, void *user) {
    struct call *call = call_new(
        store, (struct call){.user = user, .on_done = on_done, .record = json_deep_copy(record)});
    session_store_insert_row(store, record_rank(record), record, policy, on_row_inserted, call);
}

static void on_row_updated(void *user, const struct error *failure) {
    struct call *call = user;
    upload_queue_add(call->fleet->queue, json_text_at(call->record, "id"));
    finish(call, failure);
}

static void update(struct session_store *store, const struct session_update *update,
                   done_fn *on_done, void *user) {
    if (update->change == SESSION_CHANGED) {
        session_store_update_row(store, update, on_done, user);
        return;
    }
    json_t *named = json_pack("{ss}", "id", json_text_at(update->record, "id"));
    struct call *call =
        call_new(store, (struct call){.user = user, .on_done = on_done, .record = named});
    session_store_update_row(store, update, on_row_updated, call);
}

static void find(struct session_store *store, const json_t *ids, enum session_find effort,
                 result_fn *on_found, void *user) {
    const struct fleet_session_store *fleet = fleet_of(store);
    document_lookup_begin(store, fleet->index, fleet->lookups, ids, effort, on_found, user);
}

static void open_files(struct session_store *store, const json_t *records, const bool *is_abandoned,
                       done_fn *on_open, void *user) {
    cache_open(fleet_of(store)->cache, records, is_abandoned, on_open, user);
}

static void close_files(struct session_store *store, const json_t *records) {
    cache_close(fleet_of(store)->cache, records);
}

static void open_log(void *store, const char *id, log_opened_fn *on_open, void *user) {
    log_fetch_begin(fleet_of(store)->node, fleet_of(store)->downloads, id, on_open, user);
}

static void set_hold(struct session_store *store, const char *id, const json_t *hold, bool is_held,
                     done_fn *on_done, void *user) {
    struct session_act act = session_act_of(is_held ? SESSION_ACT_HOLD : SESSION_ACT_UNHOLD, hold);
    upload_queue_decide(fleet_of(store)->queue, id, act, on_done, user);
}

static void set_review(struct session_store *store, const char *id, const json_t *review,
                       done_fn *on_done, void *user) {
    upload_queue_decide(fleet_of(store)->queue, id, session_act_of(SESSION_ACT_REVIEW, review),
                        on_done, user);
}

static void erase(struct session_store *store, const json_t *record, const json_t *why,
                  done_fn *on_done, void *user) {
    upload_queue_decide(fleet_of(store)->queue, json_text_at(record, "id"),
                        session_act_erase(record, why), on_done, user);
}

static void expire(struct session_store *store, const json_t *why) {
    expiry_sweep(store->catalog, fleet_of(store)->peers, fleet_of(store)->queue, why);
}

static void on_unstamped_listed(void *user, json_t *rows, const struct error *failure) {
    AUTO_FREE struct call *call = user;
    json_auto_t *ours = rows ? json_array() : NULL;
    size_t at;
    json_t *row;
    json_array_foreach (rows, at, row)
        if (lost_sessions_is_ours(call->fleet->peers, row))
            json_array_append(ours, row);
    call->on_result(call->user, ours, failure);
}

/* A timestamp goes into the session's document, so it waits until the session is uploaded. */
static void list_unstamped(struct session_store *store, result_fn *on_listed, void *user) {
    catalog_run(store->catalog,
                "SELECT id, stamp_json, own, node, instance FROM (SELECT id, stamp_json FROM"
                " sessions WHERE " SESSION_STORE_UNSTAMPED " AND sealed) CROSS JOIN archive"
                " USING (id) WHERE stored ORDER BY own DESC, random() LIMIT 100",
                NULL, on_unstamped_listed,
                call_new(store, (struct call){.user = user, .on_result = on_listed}));
}

static void set_timestamp(struct session_store *store, const char *id, const json_t *stamp,
                          done_fn *on_done, void *user) {
    upload_queue_decide(fleet_of(store)->queue, id, session_act_of(SESSION_ACT_STAMP, stamp),
                        on_done, user);
}

static void open_audit(struct session_store *store, const char *node, const char *instance,
                       result_fn *on_open, void *user) {
    const struct fleet_session_store *fleet = fleet_of(store);
    audit_copy_fetch(fleet->node, fleet->disk, fleet->downloads, node, instance, on_open, user);
}

struct session_store *fleet_session_store_new(struct node *node, struct peers *peers,
                                              struct catalog *catalog, struct audit_log *audit,
                                              struct disk *disk) {
    static const struct session_store_ops ops = {
        .create = create,
        .update = update,
        .find = find,
        .open_files = open_files,
        .close_files = close_files,
        .open_log = open_log,
        .set_hold = set_hold,
        .set_review = set_review,
        .erase = erase,
        .expire = expire,
        .list_unstamped = list_unstamped,
        .set_timestamp = set_timestamp,
        .open_audit = open_audit,
    };
    struct fleet_session_store *fleet = memory_new(sizeof *fleet);
    *fleet = (struct fleet_session_store){.node = node,
                                          .peers = peers,
                                          .audit = audit,
                                          .disk = disk,
                                          .starts = workers_new(node->loop, THREADS),
                                          .lookups = workers_new(node->loop, THREADS),
                                          .downloads = workers_new(node->loop, THREADS)};
    session_store_init(&fleet->store, &ops, node->loop, node->data, catalog);
    fleet->store.lag = catalog_lag_new(node->loop);
    return &fleet->store;
}

static void on_holds_changed(void *user, const char *id, json_t *holds) {
    struct session_store *store = user;
    SUBSCRIBERS_EMIT(&store->subscribers, session_store_events, on_holds_changed, id, holds);
}

static void on_orphans_found(void *user) {
    struct session_store *store = user;
    SUBSCRIBERS_EMIT(&store->subscribers, session_store_events, on_orphan_found);
}

static void on_scanned(void *user) {
    struct session_store *store = user;
    SUBSCRIBERS_EMIT(&store->subscribers, session_store_events, on_backlog_found);
}

bool fleet_session_store_start(struct session_store *store, struct error *err) {
    static const struct session_index_events events = {.on_holds_changed = on_holds_changed,
                                                       .on_orphans_found = on_orphans_found};
    struct fleet_session_store *fleet = fleet_of(store);
    struct session_index *index = fleet->index = session_index_open(fleet->node, err);
    if (!index)
        return false;
    session_index_subscribe(index, &events, store);
    struct evidence_transfer *transfer = evidence_transfer_new(index, fleet->disk, err);
    if (!transfer)
        return false;
    fleet->cache = cache_new(index, transfer, store->catalog, fleet->audit, fleet->downloads);
    fleet->lost = lost_sessions_new(index, store->catalog, fleet->peers, fleet->lookups);
    fleet->queue = upload_queue_open(index, transfer, fleet->cache, fleet->audit, err);
    if (!fleet->queue)
        return false;
    fleet->sync = catalog_sync_open(index, store->lag, on_scanned, store, err);
    if (!fleet->sync)
        return false;
    fleet->snapshots = snapshot_writer_new(index, store);
    snapshot_fetch_words(fleet->node, fleet->downloads, store->words);
    fleet->shipping = audit_shipping_open(fleet->node, index, fleet->audit, fleet->downloads, err);
    return fleet->shipping != NULL;
}

void fleet_session_store_begin_draining(struct session_store *store) {
    upload_queue_begin_draining(fleet_of(store)->queue);
    audit_shipping_hurry(fleet_of(store)->shipping);
}

size_t fleet_session_store_count_unsent(const struct session_store *store) {
    const struct fleet_session_store *fleet = fleet_of(store);
    return upload_queue_count(fleet->queue) + workers_pending(fleet->starts) +
           audit_shipping_is_behind(fleet->shipping);
}

static void on_stored_found(void *user, json_t *rows, const struct error *failure) {
    AUTO_FREE struct call *call = user;
    call->on_recalled(call->user, !failure && json_array_size(rows));
}

void fleet_session_store_recall(struct session_store *store, const char *id,
                                void (*on_recalled)(void *user, bool is_stored), void *user) {
    catalog_run(store->catalog,
                "SELECT 1 FROM sessions JOIN archive USING (id) WHERE id = ? AND stored",
                json_pack("[o]", json_clean(id)), on_stored_found,
                call_new(store, (struct call){.user = user, .on_recalled = on_recalled}));
}
