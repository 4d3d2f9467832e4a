#include "orchestrator/fleet/records/document_lookup.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/data/catalog/catalog.h"
#include "orchestrator/fleet/records/session_document.h"
#include "orchestrator/s3/parallel_requests.h"

#define PATIENCE_MS 10000 /* for another node's upload, of which only the bucket can tell */
#define ASK_AGAIN_MS 250

struct lookup {
    struct session_store *store;
    struct session_index *index;
    struct workers *workers;
    enum session_find effort;
    json_t *ids;
    json_t *doubtful; /* those among them whose documents are to be read */
    int64_t until_steady_ms;
    struct timer *again;
    bool has_read;
    struct error read_failure;
    result_fn *on_found;
    void *user;
};

static void finish(struct lookup *lookup, const struct error *failure) {
    if (failure)
        lookup->on_found(lookup->user, NULL, failure);
    else
        session_store_find_rows(lookup->store, lookup->ids, lookup->on_found, lookup->user);
    timer_free(lookup->again);
    json_decref(lookup->ids);
    json_decref(lookup->doubtful);
    free(lookup);
}

static bool refresh(void *index, json_t *id, struct error *err) {
    return !text_is_name(json_string_value(id)) ||
           session_document_refresh(index, json_string_value(id), err);
}

static bool read_doubtful(void *user, struct error *err) {
    const struct lookup *lookup = user;
    return parallel_requests_over(lookup->doubtful, refresh, lookup->index, err);
}

static void ask_catalog(void *user);

static void on_doubtful_read(void *user, const struct error *failure) {
    struct lookup *lookup = user;
    session_index_emit(lookup->index);
    if (lookup->effort == SESSION_FIND_LATEST) {
        finish(lookup, failure);
        return;
    }
    lookup->has_read = true;
    if (failure)
        error_set(&lookup->read_failure,
                  failure->kind == ERR_UNAVAILABLE ? ERR_UNAVAILABLE : ERR_SYSTEM,
                  "cannot look for the session in the bucket: %s", failure->message);
    ask_catalog(lookup);
}

static void on_doubtful_listed(void *user, json_t *rows, const struct error *failure) {
    struct lookup *lookup = user;
    bool has_unknown = false, has_awaited = false;
    size_t at;
    json_t *row;
    json_array_clear(lookup->doubtful);
    json_array_foreach (rows, at, row) {
        if (!text_is_name(json_text_or(row, "id", "")))
            continue;
        json_array_append_new(lookup->doubtful, json_deep_copy(json_at(row, "id")));
        has_unknown |= !json_int_or(row, "known", 0);
        has_awaited |= json_int_or(row, "known", 0) && !json_int_or(row, "lost", 0);
    }
    if (json_array_size(lookup->doubtful) && !lookup->has_read) {
        workers_run(lookup->workers, read_doubtful, on_doubtful_read, lookup);
    } else if (lookup->read_failure.kind) {
        finish(lookup, has_unknown ? &lookup->read_failure : failure);
    } else if (has_awaited && clock_steady_ms() < lookup->until_steady_ms) {
        lookup->has_read = false;
        timer_start(lookup->again, ASK_AGAIN_MS);
    } else {
        finish(lookup, failure);
    }
}

static void ask_catalog(void *user) {
    struct lookup *lookup = user;
    catalog_run(lookup->store->catalog,
                "SELECT DISTINCT value AS id, number IS NOT NULL AS known, lost FROM json_each(?)"
                " LEFT JOIN sessions ON sessions.id = value LEFT JOIN archive ON archive.id = value"
                " WHERE number IS NULL OR (own IS 0 AND NOT stored)",
                json_pack("[O]", lookup->ids), on_doubtful_listed, lookup);
}

void document_lookup_begin(struct session_store *store, struct session_index *index,
                           struct workers *workers, const json_t *ids, enum session_find effort,
                           result_fn *on_found, void *user) {
    struct lookup *lookup = memory_new(sizeof *lookup);
    *lookup = (struct lookup){store,
                              index,
                              workers,
                              effort,
                              .ids = json_deep_copy(ids),
                              .doubtful = json_deep_copy(ids),
                              .again = timer_new(store->loop, ask_catalog, lookup),
                              .on_found = on_found,
                              .user = user};
    if (effort == SESSION_FIND_UPLOADED)
        lookup->until_steady_ms = clock_steady_ms() + PATIENCE_MS;
    if (effort == SESSION_FIND_LATEST)
        workers_run(workers, read_doubtful, on_doubtful_read, lookup);
    else
        ask_catalog(lookup);
}
