#include "orchestrator/fleet/records/lost_sessions.h"

#include "base/clock.h"
#include "base/memory.h"
#include "orchestrator/fleet/nodes/heartbeat.h"
#include "orchestrator/fleet/records/session_document.h"
#include "orchestrator/s3/parallel_requests.h"

#define LOOK_MS 1000
#define AT_RISK " FROM archive WHERE NOT stored AND NOT own"

struct lost_sessions {
    struct session_index *index;
    struct catalog *catalog;
    struct peers *peers;
    struct workers *workers;
    struct timer *look;
    json_t *outdated;  /* the rows {node, instance, lost} in which `lost` is wrong */
    json_t *seen_gone; /* by instance */
    int64_t sure_steady_ms;
};

bool lost_sessions_is_ours(struct peers *peers, const json_t *row) {
    return json_int_or(row, "own", 0) ||
           peers_is_gone(peers, json_text_or(row, "node", ""), json_text_or(row, "instance", ""));
}

/* The document is read first, because the node may have uploaded the session just before it went.
 */
static bool correct_row(void *index, json_t *row, struct error *err) {
    const char *id = json_text_at(row, "id");
    AUTO_DOCUMENT struct signed_document document = {0};
    if (!session_document_read(session_index_node(index), id, &document, err))
        return err->kind == ERR_NOT_FOUND || err->kind == ERR_INVALID;
    bool was_lost = json_int_or(row, "lost", 0);
    return session_index_put(index, id, &document,
                             was_lost ? SESSION_INDEX_FOUND : SESSION_INDEX_LOST, err);
}

static bool correct_rows(void *user, struct error *err) {
    const struct lost_sessions *lost = user;
    json_auto_t *rows =
        session_index_run(lost->index,
                          "SELECT id, lost" AT_RISK " AND (instance, lost) IN"
                          " (SELECT value ->> 'instance', value ->> 'lost' FROM json_each(?))",
                          json_pack("[O]", lost->outdated), err);
    return rows && parallel_requests_over(rows, correct_row, lost->index, err);
}

/* A failure is not logged here, because catalog_sync.c reports a bucket that fails. */
static void on_corrected(void *user, const struct error *failure) {
    (void)failure;
    timer_start(((struct lost_sessions *)user)->look, LOOK_MS);
}

static bool is_outdated(struct lost_sessions *lost, const json_t *row) {
    const char *node = json_text_or(row, "node", ""), *instance = json_text_or(row, "instance", "");
    bool is_shown_lost = json_int_or(row, "lost", 0);
    if (peers_is_gone(lost->peers, node, instance)) {
        json_object_set_new(lost->seen_gone, instance, json_true());
        return !is_shown_lost;
    }
    if (!is_shown_lost || !peers_address(lost->peers, node))
        return false;
    /* Just after its start, a node takes even a long silent one for alive. */
    return json_object_get(lost->seen_gone, instance) || clock_steady_ms() > lost->sure_steady_ms;
}

static void on_at_risk_listed(void *user, json_t *rows, const struct error *failure) {
    struct lost_sessions *lost = user;
    size_t at;
    json_t *row;
    json_array_clear(lost->outdated);
    json_array_foreach (rows, at, row)
        if (is_outdated(lost, row))
            json_array_append_new(lost->outdated, json_deep_copy(row));
    if (json_array_size(lost->outdated))
        workers_run(lost->workers, correct_rows, on_corrected, lost);
    else
        on_corrected(lost, failure);
}

static void on_look_due(void *user) {
    struct lost_sessions *lost = user;
    catalog_run(lost->catalog, "SELECT DISTINCT instance, lost, node" AT_RISK, NULL,
                on_at_risk_listed, lost);
}

struct lost_sessions *lost_sessions_new(struct session_index *index, struct catalog *catalog,
                                        struct peers *peers, struct workers *workers) {
    const struct node *node = session_index_node(index);
    struct lost_sessions *lost = memory_new(sizeof *lost);
    *lost =
        (struct lost_sessions){index,
                               catalog,
                               peers,
                               workers,
                               .look = timer_new(node->loop, on_look_due, lost),
                               .outdated = json_array(),
                               .seen_gone = json_object(),
                               .sure_steady_ms = clock_steady_ms() + 2 * heartbeat_lost_ms(node)};
    timer_start(lost->look, 0);
    return lost;
}
