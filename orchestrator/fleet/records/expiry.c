#include "orchestrator/fleet/records/expiry.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "orchestrator/fleet/records/lost_sessions.h"

#define LATE_MS 7200000
#define COLUMNS "SELECT id, node, instance, own, record_json, erasure_json, "
#define ROWS " FROM sessions JOIN archive USING (id) WHERE NOT erased AND "

struct sweep {
    struct peers *peers;
    struct upload_queue *queue;
    json_t *why;
};

static void on_due_found(void *user, json_t *rows, const struct error *failure) {
    AUTO_FREE struct sweep *sweep = user;
    json_auto_t *why = sweep->why;
    size_t at;
    json_t *row;
    if (failure)
        log_error("retention: %s", failure->message);
    json_array_foreach (rows, at, row) {
        const char *id = json_text_at(row, "id");
        if (!json_int_or(row, "late", 0) && !lost_sessions_is_ours(sweep->peers, row))
            continue;
        if (json_is_object(json_at(row, "erasure")))
            upload_queue_add(sweep->queue, id);
        else
            upload_queue_schedule(sweep->queue, id, session_act_erase(json_at(row, "record"), why));
    }
}

/* The node takes its own first, and the rest at random, so that nodes seldom meet on one. */
void expiry_sweep(struct catalog *catalog, struct peers *peers, struct upload_queue *queue,
                  const json_t *why) {
    struct sweep *sweep = memory_new(sizeof *sweep);
    *sweep = (struct sweep){peers, queue, json_deep_copy(why)};
    catalog_run(catalog,
                "SELECT * FROM (" COLUMNS "retain_until < ?2 AS late" ROWS
                "retain_until < ?1 AND (sealed OR lost) AND hold_json IS NULL AND"
                " erasure_json IS NULL UNION ALL " COLUMNS "erasure_json ->> 'time' < ?2" ROWS
                "erasure_json IS NOT NULL) ORDER BY own DESC, random() LIMIT 10000",
                json_pack("[ss]", clock_format(clock_wall_ms()).text,
                          clock_format(clock_wall_ms() - LATE_MS).text),
                on_due_found, sweep);
}
