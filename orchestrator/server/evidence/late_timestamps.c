#include "orchestrator/server/evidence/late_timestamps.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/process.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/fleet/nodes/peers.h"
#include "orchestrator/fleet/records/upload_queue.h"
#include "recorder/evidence/timestamp.h"

#define FIRST_PAUSE_MS 1000
#define LONGEST_PAUSE_MS 300000

struct stamping {
    struct server *server;
    struct timer *next;
    int64_t pause_ms;
    json_t *row; /* the one that is being asked for */
    bool busy, failing;
};

static void pause_longer(struct stamping *stamping) {
    stamping->busy = false;
    timer_start(stamping->next, stamping->pause_ms);
    stamping->pause_ms =
        stamping->pause_ms < LONGEST_PAUSE_MS / 2 ? 2 * stamping->pause_ms : LONGEST_PAUSE_MS;
}

static void finished(void *user, const struct error *failure) {
    struct stamping *stamping = user;
    if (failure && !stamping->failing)
        log_error("sessions still lack their timestamps, which are asked for until they come: %s",
                  failure->message);
    stamping->failing = failure;
    json_decref(take_json(&stamping->row));
    if (failure) {
        pause_longer(stamping);
        return;
    }
    stamping->busy = false;
    stamping->pause_ms = FIRST_PAUSE_MS;
    timer_start(stamping->next, 0);
}

static void stored(void *user, json_t *rows, const struct error *failure) {
    (void)rows;
    finished(user, failure);
}

static bool store(struct stamping *stamping, struct span answer, struct error *err) {
    struct server *server = stamping->server;
    const char *id = json_text_at(stamping->row, "id");
    AUTO_BYTES struct bytes token = {.limit = TIMESTAMP_LATE_LIMIT};
    if (!crypto_unbase64(answer, &token, err))
        return false;
    AUTO_FREE char *comment = memory_format("file:%s" TIMESTAMP_LATE, id);
    AUTO_FREE char *minisig = minisign_sign(&server->data.signing, bytes_span(&token), comment);
    json_auto_t *stamp = json_pack("{sO so ss}", "sha256", json_at(stamping->row, "stamp.sha256"),
                                   "token", json_base64(token.data, token.len), "minisig", minisig);
    json_t *fields = json_pack("{ss}", "session", id);
    json_object_update(fields, stamp);
    if (!audit_write(server, NULL, "timestamp", fields, err))
        return false;
    if (server->fleet)
        upload_queue_decide(server->fleet, id, json_pack("{sO}", "stamp", stamp), finished,
                            stamping);
    else
        catalog_run(server->catalog, "UPDATE sessions SET stamp_json = ? WHERE id = ?",
                    json_pack("[Os]", stamp, id), stored, stamping);
    return true;
}

static void answered(void *user, int status, struct span output) {
    struct error err;
    if (status)
        error_set(&err, ERR_UNAVAILABLE, "check timestampUrl: %.*s", (int)output.len, output.data);
    if (status || !store(user, output, &err))
        finished(user, &err);
}

static void ask(struct stamping *stamping, const json_t *row) {
    struct server *server = stamping->server;
    struct path program;
    struct error err;
    AUTO_FREE char *uid =
        memory_format("%u", (uid_t)json_int_or(server->settings, "sandboxUid", 0));
    const char *argv[] = {program.text, uid, json_text_or(row, "stamp.sha256", ""), NULL};
    stamping->row = json_deep_copy(row);
    if (!process_find_helper("vitrine-timestamp", &program, &err) ||
        !process_run_online(server->loop, argv,
                            json_span(json_at(server->settings, "timestampUrl")), -1, answered,
                            stamping, &err))
        finished(stamping, &err);
}

/* In a fleet a session's own node asks, once it has uploaded it, or any node if that one is gone.
 */
static bool is_ours(const struct fleet *fleet, const json_t *row) {
    return !fleet || (json_int_or(row, "stored", 0) &&
                      (json_int_or(row, "own", 0) ||
                       peers_is_gone(fleet->peers, json_text_or(row, "node", ""),
                                     json_text_or(row, "instance", ""))));
}

static void found(void *user, json_t *rows, const struct error *failure) {
    struct stamping *stamping = user;
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row)
        if (is_ours(stamping->server->fleet, row)) {
            ask(stamping, row);
            return;
        }
    if (failure)
        finished(stamping, failure);
    else
        pause_longer(stamping);
}

/* At random, so that one which always fails holds up no other. */
static void look(void *user) {
    struct stamping *stamping = user;
    if (stamping->server->stopping)
        return;
    stamping->busy = true;
    catalog_run(
        stamping->server->catalog,
        "SELECT id, stamp_json, own, stored, node, instance FROM (SELECT id, stamp_json FROM"
        " sessions WHERE " LATE_TIMESTAMPS_MISSING " AND sealed) LEFT JOIN archive"
        " USING (id) ORDER BY own DESC, random() LIMIT 100",
        NULL, found, stamping);
}

void late_timestamps_start(struct server *server) {
    if (!json_text_at(server->settings, "timestampUrl"))
        return;
    struct stamping *stamping = server->stamping = memory_new(sizeof *stamping);
    *stamping = (struct stamping){server, timer_new(server->loop, look, stamping),
                                  .pause_ms = FIRST_PAUSE_MS};
    timer_start(stamping->next, 0);
}

void late_timestamps_wake(struct server *server) {
    struct stamping *stamping = server->stamping;
    if (!stamping || stamping->failing)
        return;
    stamping->pause_ms = FIRST_PAUSE_MS;
    if (!stamping->busy)
        timer_start(stamping->next, FIRST_PAUSE_MS);
}

void late_timestamps_find(struct server *server, const json_t *ids, catalog_done_fn *on_done,
                          void *user) {
    catalog_run(server->catalog,
                "SELECT id, stamp_json FROM sessions WHERE id IN (SELECT value FROM json_each(?))"
                " AND stamp_json ->> 'token' IS NOT NULL",
                json_pack("[O]", ids), on_done, user);
}
