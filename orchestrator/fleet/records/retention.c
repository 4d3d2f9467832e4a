#include "orchestrator/fleet/records/retention.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "orchestrator/fleet/nodes/peers.h"
#include "orchestrator/fleet/records/upload_queue.h"
#include "orchestrator/server/evidence/retention.h"

#define LATE_MS 7200000
#define COLUMNS "SELECT id, node, instance, own, record_json, erasure_json, "
#define ROWS " FROM sessions JOIN archive USING (id) WHERE NOT erased AND "

struct sweep {
    struct fleet *fleet;
    json_t *why;
};

static void found(void *user, json_t *rows, const struct error *failure) {
    AUTO_FREE struct sweep *sweep = user;
    struct fleet *fleet = sweep->fleet;
    json_auto_t *why = sweep->why;
    if (failure)
        log_error("retention: %s", failure->message);
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        if (!json_int_or(row, "own", 0) && !json_int_or(row, "late", 0) &&
            !peers_is_gone(fleet->peers, json_text_or(row, "node", ""),
                           json_text_or(row, "instance", "")))
            continue;
        if (json_is_object(json_at(row, "erasure")))
            upload_queue_ask(fleet, json_text_at(row, "id"));
        else
            upload_queue_decide(
                fleet, json_text_at(row, "id"),
                json_pack("{sO so}", "erasure", why, "stub", custody_stub(json_at(row, "record"))),
                NULL, NULL);
    }
}

/* Its own first, and the rest at random, so that nodes seldom meet on one record. */
void retention_sweep(struct fleet *fleet, json_t *why) {
    struct sweep *sweep = memory_new(sizeof *sweep);
    *sweep = (struct sweep){fleet, why};
    catalog_run(fleet->server->catalog,
                "SELECT * FROM (" COLUMNS "retain_until < ?2 AS late" ROWS
                "retain_until < ?1 AND (sealed OR lost) AND hold_json IS NULL AND"
                " erasure_json IS NULL UNION ALL " COLUMNS "erasure_json ->> 'time' < ?2" ROWS
                "erasure_json IS NOT NULL) ORDER BY own DESC, random() LIMIT 10000",
                json_pack("[ss]", clock_format(clock_wall_ms()).text,
                          clock_format(clock_wall_ms() - LATE_MS).text),
                found, sweep);
}
