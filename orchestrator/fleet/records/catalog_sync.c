#include "orchestrator/fleet/records/catalog_sync.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/workers.h"
#include "base/text.h"
#include "orchestrator/fleet/records/session_document.h"
#include "orchestrator/fleet/records/snapshot_copy.h"
#include "orchestrator/s3/bucket_list.h"
#include "orchestrator/s3/parallel_requests.h"

#define MINUTE_MS INT64_C(60000)
#define THREADS 3 /* for a look, a scan and a purge */
#define LOOK_MS 1000
#define WHOLE_MS 30000 /* from the beginning of a good look, for answering searches */
#define OVERLAP_MS (2 * SESSION_MARKER_SLOW_MS)
#define WIDE_OVERLAP_MS (2 * MINUTE_MS) /* for clocks that are apart */
#define WIDE_EVERY 30
#define LONG_ABSENCE_MS (60 * MINUTE_MS)
#define MARKER_LIFE_MS (120 * MINUTE_MS)
#define PURGE_EVERY_MS (10 * MINUTE_MS)
#define PURGE_DIGITS (SESSION_MARKER_TIME_DIGITS - 5) /* 100 s of markers at a time */
#define SCAN_EVERY_MS (1440 * MINUTE_MS)
#define SCAN_RETRY_MS 10000
#define SCAN_BATCH 1000

struct catalog_sync {
    struct session_index *index;
    struct bucket *bucket;
    struct catalog_lag *lag;
    void (*on_scanned)(void *user);
    void *user;
    struct workers *workers;
    struct timer *look;
    bool is_failing, is_looking, is_scanning, is_purging;
    int64_t look_steady_ms, next_scan_steady_ms, next_purge_steady_ms;

    /* A look's thread owns these while it runs. */
    int64_t followed_ms; /* every marker from before then has been acted on */
    int64_t looks;
    json_t *seen, *listed; /* markers by key: of the earlier looks, and of this one */
    json_t *changed;       /* by the id of a session */
    bool has_gap, is_scan_due;

    json_t *batch; /* the ids that the scan has yet to read */
};

/* A document that the fleet did not write must not hold up the others. */
static bool read_document(void *index, json_t *id, struct error *err) {
    if (session_document_refresh(index, json_string_value(id), err))
        return true;
    if (err->kind != ERR_INVALID && err->kind != ERR_LIMIT && err->kind != ERR_TOO_LARGE)
        return false;
    log_error("%s", err->message);
    return true;
}

/* Returns the session's id, or NULL if it is no marker. */
static const char *parse_marker(const char *key, int64_t *time_ms) {
    struct span rest = span_from(span_of(key), strlen(SESSION_MARKERS));
    struct span time = span_cut(&rest, '-');
    if (!rest.data || time.len != SESSION_MARKER_TIME_DIGITS || !text_is_name(rest.data))
        return NULL;
    return text_to_number(time, 0, INT64_MAX, time_ms) ? rest.data : NULL;
}

static bool note_marker(void *user, const struct bucket_entry *entry, struct error *err) {
    (void)err;
    struct catalog_sync *sync = user;
    int64_t time_ms;
    const char *id = parse_marker(entry->key, &time_ms);
    if (id)
        json_object_set_new(sync->listed, entry->key, json_true());
    if (id && !json_object_get(sync->seen, entry->key))
        json_object_set_new(sync->changed, id, json_true());
    return true;
}

static bool read_changes(struct catalog_sync *sync, bool wide, struct error *err) {
    json_auto_t *listed = sync->listed = json_object();
    json_auto_t *changed = sync->changed = json_object();
    AUTO_FREE char *after =
        memory_format(SESSION_MARKERS "%0*lld", SESSION_MARKER_TIME_DIGITS,
                      (long long)(sync->followed_ms - (wide ? WIDE_OVERLAP_MS : OVERLAP_MS)));
    if (!bucket_list(sync->bucket, SESSION_MARKERS, after, note_marker, sync, err))
        return false;
    json_auto_t *ids = json_names(changed);
    if (!parallel_requests_over(ids, read_document, sync->index, err))
        return false;
    if (wide)
        json_object_clear(sync->seen);
    return json_object_update(sync->seen, listed) == 0;
}

static bool read_row(void *index, json_t *row, struct error *err) {
    return read_document(index, json_at(row, "id"), err);
}

/* Those that stay unread have no document yet, and a marker will announce it. */
static bool complete_snapshot(struct session_index *index, struct error *err) {
    json_auto_t *rows = session_index_run(index, "SELECT id" SNAPSHOT_COPY_UNREAD, NULL, err);
    return rows && parallel_requests_over(rows, read_row, index, err) &&
           session_index_do(index, "DELETE" SNAPSHOT_COPY_UNREAD, NULL, err);
}

static bool look(void *user, struct error *err) {
    struct catalog_sync *sync = user;
    int64_t now_ms = clock_wall_ms(), scanned_ms, missed_ms;
    bool wide = sync->looks % WIDE_EVERY == 0;
    if (llabs(now_ms - sync->followed_ms) > LONG_ABSENCE_MS) {
        if (!session_index_set_progress(sync->index, "missedMs", now_ms, err))
            return false;
        sync->followed_ms = now_ms;
    }
    if ((!sync->looks && !complete_snapshot(sync->index, err)) || !read_changes(sync, wide, err))
        return false;
    if (wide && !session_index_set_progress(sync->index, "followedMs", now_ms, err))
        return false;
    if (!session_index_get_progress(sync->index, "scannedMs", &scanned_ms, err) ||
        !session_index_get_progress(sync->index, "missedMs", &missed_ms, err))
        return false;
    sync->followed_ms = now_ms;
    sync->looks++;
    sync->has_gap = scanned_ms < missed_ms;
    sync->is_scan_due = sync->has_gap || llabs(now_ms - scanned_ms) > SCAN_EVERY_MS;
    return true;
}

static bool read_batch(struct catalog_sync *sync, struct error *err) {
    bool ok = parallel_requests_over(sync->batch, read_document, sync->index, err);
    json_array_clear(sync->batch);
    return ok;
}

static bool note_document(void *user, const struct bucket_entry *entry, struct error *err) {
    struct catalog_sync *sync = user;
    struct span name = span_from(span_of(entry->key), strlen(SESSION_DOCUMENTS));
    char id[TEXT_NAME_SIZE];
    if (!text_ends(name.data, ".json") ||
        !span_copy((struct span){name.data, name.len - strlen(".json")}, id, sizeof id) ||
        !text_is_name(id))
        return true;
    json_auto_t *row = session_index_row(
        sync->index, "SELECT etag FROM archive JOIN sessions USING (id) WHERE id = ?", id, err);
    if (row && !text_equals(json_text_at(row, "etag"), entry->etag))
        json_array_append_new(sync->batch, json_string(id));
    return row && (json_array_size(sync->batch) < SCAN_BATCH || read_batch(sync, err));
}

static bool scan(void *user, struct error *err) {
    struct catalog_sync *sync = user;
    int64_t began_ms = clock_wall_ms();
    return bucket_list(sync->bucket, SESSION_DOCUMENTS, NULL, note_document, sync, err) &&
           read_batch(sync, err) &&
           session_index_set_progress(sync->index, "scannedMs", began_ms, err);
}

static void on_scan_done(void *user, const struct error *failure) {
    struct catalog_sync *sync = user;
    sync->is_scanning = false;
    sync->next_scan_steady_ms = clock_steady_ms() + SCAN_RETRY_MS;
    if (failure) {
        log_error("cannot compare this node's catalog with the bucket: %s", failure->message);
        return;
    }
    sync->on_scanned(sync->user);
    if (!sync->is_looking) /* searches may be waiting */
        timer_start(sync->look, 0);
}

/* Ends the listing at the first marker, and leaves its key in `user`. */
static bool find_oldest(void *user, const struct bucket_entry *entry, struct error *err) {
    int64_t time_ms;
    if (!parse_marker(entry->key, &time_ms))
        return true;
    if (time_ms < clock_wall_ms() - MARKER_LIFE_MS)
        *(char **)user = memory_text(entry->key);
    return error_set(err, ERR_CONFLICT, "enough is listed");
}

static bool purge(void *user, struct error *err) {
    struct bucket *bucket = ((struct catalog_sync *)user)->bucket;
    for (int64_t until_ms = clock_steady_ms() + PURGE_EVERY_MS; clock_steady_ms() < until_ms;) {
        AUTO_FREE char *oldest = NULL;
        if (!bucket_list(bucket, SESSION_MARKERS, NULL, find_oldest, &oldest, err) &&
            err->kind != ERR_CONFLICT)
            return false;
        if (!oldest)
            break;
        oldest[strlen(SESSION_MARKERS) + PURGE_DIGITS] = '\0';
        if (!bucket_purge(bucket, oldest, false, err))
            return false;
    }
    return true;
}

static void on_purged(void *user, const struct error *failure) {
    struct catalog_sync *sync = user;
    sync->is_purging = false;
    sync->next_purge_steady_ms =
        clock_steady_ms() + PURGE_EVERY_MS / 2 + randombytes_uniform(PURGE_EVERY_MS);
    if (failure)
        log_error("cannot remove old markers from the bucket: %s", failure->message);
}

static void on_looked(void *user, const struct error *failure) {
    struct catalog_sync *sync = user;
    sync->is_looking = false;
    timer_start(sync->look, LOOK_MS);
    session_index_emit(sync->index);
    if (failure && !sync->is_failing)
        log_error("cannot follow the other nodes' sessions: %s", failure->message);
    sync->is_failing = failure;
    if (failure)
        return;
    if (sync->has_gap)
        catalog_lag_declare(sync->lag, "is still reading the fleet's records");
    else
        catalog_lag_clear(sync->lag, sync->look_steady_ms + WHOLE_MS);
    if (sync->is_scan_due && !sync->is_scanning && clock_steady_ms() >= sync->next_scan_steady_ms) {
        sync->is_scanning = true;
        workers_run(sync->workers, scan, on_scan_done, sync);
    }
    if (!sync->is_purging && clock_steady_ms() >= sync->next_purge_steady_ms) {
        sync->is_purging = true;
        workers_run(sync->workers, purge, on_purged, sync);
    }
}

static void on_look_due(void *user) {
    struct catalog_sync *sync = user;
    sync->is_looking = true;
    sync->look_steady_ms = clock_steady_ms();
    workers_run(sync->workers, look, on_looked, sync);
}

/* Before this node was upgraded, it may have passed over documents that it could not read. */
static bool scan_after_upgrade(struct session_index *index, struct error *err) {
    int64_t format;
    if (!session_index_get_progress(index, "documentFormat", &format, err))
        return false;
    return format == SIGNED_DOCUMENT_FORMAT ||
           (session_index_set_progress(index, "missedMs", clock_wall_ms(), err) &&
            session_index_set_progress(index, "documentFormat", SIGNED_DOCUMENT_FORMAT, err));
}

struct catalog_sync *catalog_sync_open(struct session_index *index, struct catalog_lag *lag,
                                       void (*on_scanned)(void *user), void *user,
                                       struct error *err) {
    const struct node *node = session_index_node(index);
    int64_t followed_ms;
    if (!scan_after_upgrade(index, err) ||
        !session_index_get_progress(index, "followedMs", &followed_ms, err))
        return NULL;
    struct catalog_sync *sync = memory_new(sizeof *sync);
    *sync = (struct catalog_sync){index,
                                  node->bucket,
                                  lag,
                                  on_scanned,
                                  user,
                                  .workers = workers_new(node->loop, THREADS),
                                  .look = timer_new(node->loop, on_look_due, sync),
                                  .followed_ms = followed_ms,
                                  .seen = json_object(),
                                  .batch = json_array()};
    timer_start(sync->look, 0);
    return sync;
}
