#include "orchestrator/fleet/records/catalog_sync.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/workers.h"
#include "base/text.h"
#include "orchestrator/fleet/records/records.h"
#include "orchestrator/fleet/records/session_index.h"
#include "orchestrator/fleet/records/upload_queue.h"
#include "orchestrator/s3/parallel_requests.h"

#define MINUTE_MS INT64_C(60000)
#define LOOK_MS 1000
#define OVERLAP_MS (2 * RECORDS_SLOW_MARKER_MS)
#define WIDE_OVERLAP_MS (2 * MINUTE_MS) /* for clocks that are apart */
#define WIDE_EVERY 30
#define LONG_ABSENCE_MS (30 * MINUTE_MS)
#define MARKER_LIFE_MS (120 * MINUTE_MS)
#define PURGE_EVERY_MS (10 * MINUTE_MS)
#define PURGE_DIGITS (RECORDS_TIME_DIGITS - 5) /* 100 s of markers at a time */
#define SCAN_EVERY_MS (1440 * MINUTE_MS)
#define SCAN_RETRY_MS 10000
#define SCAN_BATCH 1000

struct following {
    struct fleet *fleet;
    struct workers *workers;
    struct timer *look;
    bool failing, scanning, purging;
    int64_t next_scan_steady_ms, next_purge_steady_ms;

    /* The look's own, while it runs. */
    int64_t followed_ms, looks; /* every marker from before then has been acted on */
    json_t *seen, *listed, *changed;
    bool scan_due;

    json_t *batch; /* the scan's */
};

/* A record that is not the fleet's must not hold up the others. */
static bool read_record(void *fleet, json_t *id, struct error *err) {
    if (records_refresh(fleet, json_string_value(id), err))
        return true;
    if (err->kind != ERR_INVALID && err->kind != ERR_LIMIT && err->kind != ERR_TOO_LARGE)
        return false;
    log_error("%s", err->message);
    return true;
}

/* Returns the session's id, or NULL if it is no marker. */
static const char *parse_marker(const char *key, int64_t *time_ms) {
    struct span rest = span_from(span_of(key), strlen(RECORDS_CHANGES));
    struct span time = span_cut(&rest, '-');
    return rest.data && time.len == RECORDS_TIME_DIGITS &&
                   text_to_number(time, 0, INT64_MAX, time_ms) && text_is_name(rest.data)
               ? rest.data
               : NULL;
}

static bool note_marker(void *user, const struct bucket_entry *entry, struct error *err) {
    (void)err;
    struct following *following = user;
    int64_t time_ms;
    const char *id = parse_marker(entry->key, &time_ms);
    if (id)
        json_object_set_new(following->listed, entry->key, json_true());
    if (id && !json_object_get(following->seen, entry->key))
        json_object_set_new(following->changed, id, json_true());
    return true;
}

static bool read_changes(struct following *following, bool wide, struct error *err) {
    json_auto_t *listed = following->listed = json_object();
    json_auto_t *changed = following->changed = json_object();
    json_auto_t *ids = json_array();
    AUTO_FREE char *after =
        memory_format(RECORDS_CHANGES "%0*lld", RECORDS_TIME_DIGITS,
                      (long long)(following->followed_ms - (wide ? WIDE_OVERLAP_MS : OVERLAP_MS)));
    if (!bucket_list(following->fleet->bucket, RECORDS_CHANGES, after, note_marker, following, err))
        return false;
    const char *id;
    json_t *value;
    json_object_foreach (changed, id, value)
        json_array_append_new(ids, json_string(id));
    if (!parallel_requests_over(ids, read_record, following->fleet, err))
        return false;
    if (wide)
        json_object_clear(following->seen);
    return json_object_update(following->seen, listed) == 0;
}

static bool look(void *user, struct error *err) {
    struct following *following = user;
    const struct fleet *fleet = following->fleet;
    int64_t now_ms = clock_wall_ms(), scanned_ms, missed_ms;
    bool wide = following->looks % WIDE_EVERY == 0;
    if (llabs(now_ms - following->followed_ms) > LONG_ABSENCE_MS) {
        if (!session_index_set_progress(fleet, "missedMs", now_ms, err))
            return false;
        following->followed_ms = now_ms;
    }
    if (!read_changes(following, wide, err) ||
        (wide && !session_index_set_progress(fleet, "followedMs", now_ms, err)) ||
        !session_index_get_progress(fleet, "scannedMs", &scanned_ms, err) ||
        !session_index_get_progress(fleet, "missedMs", &missed_ms, err))
        return false;
    following->followed_ms = now_ms;
    following->looks++;
    following->scan_due = scanned_ms < missed_ms || llabs(now_ms - scanned_ms) > SCAN_EVERY_MS;
    return true;
}

static bool read_batch(struct following *following, struct error *err) {
    bool ok = parallel_requests_over(following->batch, read_record, following->fleet, err);
    json_array_clear(following->batch);
    return ok;
}

static bool note_record(void *user, const struct bucket_entry *entry, struct error *err) {
    struct following *following = user;
    struct span name = span_from(span_of(entry->key), strlen(RECORDS));
    char id[TEXT_NAME_SIZE];
    if (!text_ends(name.data, ".json") ||
        !span_copy((struct span){name.data, name.len - strlen(".json")}, id, sizeof id) ||
        !text_is_name(id))
        return true;
    json_auto_t *row = session_index_row(
        following->fleet, "SELECT etag FROM archive JOIN sessions USING (id) WHERE id = ?", id,
        err);
    if (row && !text_equals(json_text_at(row, "etag"), entry->etag))
        json_array_append_new(following->batch, json_string(id));
    return row && (json_array_size(following->batch) < SCAN_BATCH || read_batch(following, err));
}

static bool scan(void *user, struct error *err) {
    struct following *following = user;
    int64_t began_ms = clock_wall_ms();
    return bucket_list(following->fleet->bucket, RECORDS, NULL, note_record, following, err) &&
           read_batch(following, err) &&
           session_index_set_progress(following->fleet, "scannedMs", began_ms, err);
}

static void scanned(void *user, const struct error *failure) {
    struct following *following = user;
    following->scanning = false;
    following->next_scan_steady_ms = clock_steady_ms() + SCAN_RETRY_MS;
    if (failure)
        log_error("older sessions may be missing from this node's list, until it can read them: %s",
                  failure->message);
    else /* a new node's first sweep found an empty catalog */
        timer_start(following->fleet->server->retention, 0);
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
    struct bucket *bucket = ((struct following *)user)->fleet->bucket;
    for (int64_t until_ms = clock_steady_ms() + PURGE_EVERY_MS; clock_steady_ms() < until_ms;) {
        AUTO_FREE char *oldest = NULL;
        if (!bucket_list(bucket, RECORDS_CHANGES, NULL, find_oldest, &oldest, err) &&
            err->kind != ERR_CONFLICT)
            return false;
        if (!oldest)
            break;
        oldest[strlen(RECORDS_CHANGES) + PURGE_DIGITS] = '\0';
        if (!bucket_purge(bucket, oldest, false, err))
            return false;
    }
    return true;
}

static void purged(void *user, const struct error *failure) {
    struct following *following = user;
    following->purging = false;
    following->next_purge_steady_ms =
        clock_steady_ms() + PURGE_EVERY_MS / 2 + randombytes_uniform(PURGE_EVERY_MS);
    if (failure)
        log_error("cannot remove old markers from the bucket: %s", failure->message);
}

static void looked(void *user, const struct error *failure) {
    struct following *following = user;
    timer_start(following->look, LOOK_MS);
    upload_queue_take_news(following->fleet);
    if (failure && !following->failing)
        log_error("cannot follow the other nodes' sessions: %s", failure->message);
    following->failing = failure;
    if (failure)
        return;
    if (following->scan_due && !following->scanning &&
        clock_steady_ms() >= following->next_scan_steady_ms) {
        following->scanning = true;
        workers_run(following->workers, scan, scanned, following);
    }
    if (!following->purging && clock_steady_ms() >= following->next_purge_steady_ms) {
        following->purging = true;
        workers_run(following->workers, purge, purged, following);
    }
}

static void look_now(void *user) {
    workers_run(((struct following *)user)->workers, look, looked, user);
}

bool catalog_sync_start(struct fleet *fleet, struct error *err) {
    int64_t followed_ms;
    if (!session_index_get_progress(fleet, "followedMs", &followed_ms, err))
        return false;
    struct following *following = memory_new(sizeof *following);
    *following = (struct following){.fleet = fleet,
                                    .workers = workers_new(fleet->server->loop, 3),
                                    .look = timer_new(fleet->server->loop, look_now, following),
                                    .followed_ms = followed_ms,
                                    .seen = json_object(),
                                    .batch = json_array()};
    timer_start(following->look, 0);
    return true;
}
