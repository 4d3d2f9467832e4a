#include "orchestrator/fleet/records/lost_sessions.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/workers.h"
#include "orchestrator/fleet/nodes/peers.h"
#include "orchestrator/fleet/records/records.h"
#include "orchestrator/fleet/records/session_index.h"
#include "orchestrator/fleet/records/session_store_parts.h"
#include "orchestrator/s3/parallel_requests.h"

#define LOOK_MS 1000
#define AT_RISK " FROM archive WHERE NOT stored AND NOT own"

struct losses {
    struct fleet *fleet;
    struct timer *look;
    json_t *outdated; /* [{node, instance, lost}] */
    json_t *mourned;  /* the instances that this process has seen gone */
    int64_t sure_steady_ms;
};

/* The record is read first, as the node may have uploaded the session with its last breath. */
static bool turn_row(void *user, json_t *row, struct error *err) {
    const struct fleet *fleet = user;
    const char *id = json_text_at(row, "id");
    bool lost = !json_int_or(row, "lost", 0);
    AUTO_FREE char *key = records_key(id);
    AUTO_DOCUMENT struct signed_document document = {0};
    if (signed_document_read(fleet, key, &document, err))
        return session_index_put(fleet, id, &document,
                                 lost ? SESSION_INDEX_AS_LOST : SESSION_INDEX_AS_FOUND, err);
    return err->kind == ERR_NOT_FOUND || err->kind == ERR_INVALID;
}

static bool turn_rows(void *user, struct error *err) {
    struct losses *losses = user;
    json_auto_t *rows =
        session_index_run(losses->fleet,
                          "SELECT id, lost" AT_RISK " AND (instance, lost) IN"
                          " (SELECT value ->> 'instance', value ->> 'lost' FROM json_each(?))",
                          json_pack("[O]", losses->outdated), err);
    return rows && parallel_requests_over(rows, turn_row, losses->fleet, err);
}

/* following.c reports a bucket that fails. */
static void turned(void *user, const struct error *failure) {
    (void)failure;
    timer_start(((struct losses *)user)->look, LOOK_MS);
}

/* Just after its start, a node takes for alive even one that has long been silent. */
static bool is_back(const struct losses *losses, const char *node, const char *instance) {
    return peers_address(losses->fleet->peers, node) &&
           (json_object_get(losses->mourned, instance) ||
            clock_steady_ms() > losses->sure_steady_ms);
}

static void judge(void *user, json_t *rows, const struct error *failure) {
    struct losses *losses = user;
    const struct peers *peers = losses->fleet->peers;
    json_array_clear(losses->outdated);
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        const char *node = json_text_or(row, "node", "");
        const char *instance = json_text_or(row, "instance", "");
        bool gone = peers_is_gone(peers, node, instance);
        if (gone)
            json_object_set_new(losses->mourned, instance, json_true());
        if (json_int_or(row, "lost", 0) ? !gone && is_back(losses, node, instance) : gone)
            json_array_append_new(losses->outdated, json_deep_copy(row));
    }
    if (json_array_size(losses->outdated))
        workers_run(losses->fleet->archive->asks, turn_rows, turned, losses);
    else
        turned(losses, failure);
}

static void look(void *user) {
    catalog_run(((struct losses *)user)->fleet->server->catalog,
                "SELECT DISTINCT instance, lost, node" AT_RISK, NULL, judge, user);
}

void lost_sessions_start(struct fleet *fleet) {
    struct losses *losses = memory_new(sizeof *losses);
    *losses = (struct losses){
        fleet, timer_new(fleet->server->loop, look, losses), json_array(), json_object(),
        clock_steady_ms() + 2000 * json_int_or(fleet->server->settings, "fleet.lostSeconds", 0)};
    timer_start(losses->look, 0);
}
