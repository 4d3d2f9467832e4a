#include "orchestrator/server/custody.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/logging.h"
#include "base/memory.h"
#include "orchestrator/fleet/retention.h"
#include "orchestrator/fleet/settling.h"
#include "orchestrator/server/api_sessions.h"
#include "orchestrator/server/audit.h"
#include "orchestrator/server/keys.h"
#include "recorder/bag.h"

#define SWEEP_MS 3600000
#define ERASABLE "sealed AND hold_json IS NULL AND erasure_json IS NULL"
#define TO_ERASE " id, number, identity, erasure_json, record_json"

struct erasure {
    struct server *server;
    struct request *request; /* NULL for retention */
    json_t *rows;
    size_t next;
};

static const json_t *current(const struct erasure *erasure) {
    return json_array_get(erasure->rows, erasure->next - 1);
}

static void erase_next(struct erasure *erasure, const struct error *failure);

static void forgotten(void *user, json_t *rows, const struct error *failure) {
    (void)rows;
    erase_next(user, failure);
}

json_t *custody_stub(const json_t *record) {
    static const char *const kept[] = {"id",     "identity",  "key",       "status", "endReason",
                                       "sealed", "createdAt", "startedAt", "endedAt"};
    json_t *stub = json_object();
    for (size_t i = 0; i < COUNT(kept); i++)
        json_object_set(stub, kept[i], json_object_get(record, kept[i]));
    return stub;
}

static void removed(void *user, const struct error *failure) {
    struct erasure *erasure = user;
    const json_t *row = current(erasure);
    if (failure) {
        erase_next(erasure, failure);
        return;
    }
    json_t *stub = custody_stub(json_object_get(row, "record"));
    catalog_run(erasure->server->catalog, "DELETE FROM facts WHERE number = ?",
                json_pack("[O]", json_at(row, "number")), NULL, NULL);
    catalog_run(erasure->server->catalog,
                "UPDATE sessions SET record_json = ?, erased = 1 WHERE number = ?",
                json_pack("[oO]", stub, json_at(row, "number")), forgotten, erasure);
}

static bool remove_folder(void *user, struct error *err) {
    struct erasure *erasure = user;
    int sessions_fd = erasure->server->data.sessions_fd;
    return audit_sync(erasure->server, err) &&
           file_remove_tree(sessions_fd, json_text_at(current(erasure), "id"), err) &&
           file_sync(sessions_fd, ".", O_DIRECTORY, err);
}

static void finish(struct erasure *erasure, const struct error *failure) {
    const json_t *row = current(erasure);
    if (erasure->request && !failure)
        http_reply_json(
            erasure->request, 200,
            json_pack("{sO sO}", "id", json_at(row, "id"), "erased", json_at(row, "erasure")));
    else if (erasure->request)
        http_reply_error(erasure->request, failure);
    else if (failure)
        log_error("an erasure did not finish, and will be tried again: %s", failure->message);
    /* The old rows would linger in the write-ahead log. */
    catalog_run(erasure->server->catalog, "PRAGMA wal_checkpoint(TRUNCATE)", NULL, NULL, NULL);
    json_decref(erasure->rows);
    free(erasure);
}

static void erase_next(struct erasure *erasure, const struct error *failure) {
    if (failure || erasure->next == json_array_size(erasure->rows)) {
        finish(erasure, failure);
        return;
    }
    const json_t *row = json_array_get(erasure->rows, erasure->next++);
    AUTO_FREE char *path = memory_format("%s/" BAG_TAG_MANIFEST, json_text_at(row, "id"));
    AUTO_BYTES struct bytes manifest = {.limit = 4 * KIB};
    struct error err;
    json_t *fields = json_pack("{sO sO sO}", "session", json_at(row, "id"), "identity",
                               json_at(row, "identity"), "reason", json_at(row, "erasure.reason"));
    if (file_read(erasure->server->data.sessions_fd, path, &manifest, &err))
        json_put(fields, "sha256", json_string(crypto_digest(bytes_span(&manifest)).hex));
    if (audit_write(erasure->server, json_text_at(row, "erasure.key"), "erase", fields, &err))
        job_run(erasure->server->loop, remove_folder, removed, erasure);
    else
        finish(erasure, &err);
}

static void erase_rows(struct server *server, struct request *request, json_t *rows) {
    struct erasure *erasure = memory_new(sizeof *erasure);
    *erasure = (struct erasure){server, request, json_deep_copy(rows), 0};
    erase_next(erasure, NULL);
}

static json_t *describe_act(const char *key, const char *reason) {
    return json_pack("{ss ss* ss}", "reason", reason, "key", key, "time",
                     clock_format(clock_wall_ms()).text);
}

static void due_found(void *server, json_t *rows, const struct error *failure) {
    if (failure)
        log_error("retention: %s", failure->message);
    else if (json_array_size(rows))
        erase_rows(server, NULL, rows);
}

static void sweep(void *user) {
    struct server *server = user;
    json_t *why = describe_act(NULL, "its retention period has passed");
    timer_start(server->retention, SWEEP_MS);
    data_folder_draw(&server->data, DATA_SMALL_WRITE_BYTES);
    if (server->fleet) {
        retention_sweep(server->fleet, why);
        return;
    }
    catalog_run(
        server->catalog,
        "UPDATE sessions SET erasure_json = ? WHERE retain_until < ? AND NOT erased AND " ERASABLE,
        json_pack("[os]", why, clock_format(clock_wall_ms()).text), NULL, NULL);
    catalog_run(server->catalog,
                "SELECT" TO_ERASE
                " FROM sessions WHERE erasure_json IS NOT NULL AND NOT erased LIMIT 10000",
                NULL, due_found, server);
}

void custody_start(struct server *server) {
    server->retention = timer_new(server->loop, sweep, server);
    sweep(server);
}

/* Leaves {reason, key, time} in request->state. */
static bool with_reason(struct request *request, session_handler *handler, struct error *err) {
    static const struct shape fields[] = {
        {.key = "reason", .type = SHAPE_TEXT, .required = true, .max = 2000}, {0}};
    json_auto_t *body = http_read_json(request, fields, err);
    if (!body)
        return false;
    if (!span_trim(json_span(json_at(body, "reason"))).len)
        return error_set(err, ERR_INVALID, "reason: say why, for the audit log");
    data_folder_draw(&((struct server *)request->owner)->data, DATA_SMALL_WRITE_BYTES);
    request->state = describe_act(key_name(request->key), json_text_at(body, "reason"));
    return api_with_session(request, false, handler, err);
}

static void hold_changed(void *user, json_t *rows, const struct error *failure) {
    if (json_array_size(rows))
        http_reply_json(user, 200, json_incref(json_array_get(rows, 0)));
    else
        http_reply_error(user,
                         failure ? failure : &(struct error){ERR_CONFLICT, CUSTODY_BEING_ERASED});
}

/* Takes `act`, and `answer`, which is sent if the act succeeds. */
static bool decide_in_fleet(struct request *request, json_t *act, json_t *answer) {
    json_decref(request->state);
    request->state = answer;
    settling_decide(((struct server *)request->owner)->fleet, request->params[0], act,
                    http_reply_state, request);
    return true;
}

static bool change_hold(struct request *request, const json_t *record, bool held,
                        struct error *err) {
    struct server *server = request->owner;
    if (!api_check_not_erased(record, err) ||
        !audit_write(server, key_name(request->key), held ? "hold" : "unhold",
                     json_pack("{sO sO}", "session", json_at(record, "id"), "reason",
                               json_at(request->state, "reason")),
                     err))
        return false;
    json_t *why = held ? request->state : json_null();
    if (server->fleet)
        return decide_in_fleet(request, json_pack("{sO}", "hold", why),
                               json_pack("{ss sO}", "id", request->params[0], "hold", why));
    struct live *live = sessions_find(server->sessions, request->params[0]);
    if (live)
        json_object_set(live->custody, "hold", why);
    catalog_run(server->catalog,
                "UPDATE sessions SET hold_json = ? WHERE id = ? AND erasure_json IS NULL RETURNING "
                "id, hold_json",
                json_pack("[Os]", why, request->params[0]), hold_changed, request);
    return true;
}

static bool hold(struct request *request, const json_t *record, struct error *err) {
    return change_hold(request, record, true, err);
}

static bool unhold(struct request *request, const json_t *record, struct error *err) {
    return change_hold(request, record, false, err);
}

static void marked(void *user, json_t *rows, const struct error *failure) {
    if (json_array_size(rows))
        erase_rows(((struct request *)user)->owner, user, rows);
    else
        http_reply_error(user, failure ? failure : &(struct error){ERR_CONFLICT, CUSTODY_HELD});
}

static bool erase(struct request *request, const json_t *record, struct error *err) {
    if (api_check_not_lost(record, err) ? !api_check_sealed(record, err)
                                        : !api_check_not_erased(record, err))
        return false;
    if (((struct server *)request->owner)->fleet)
        return decide_in_fleet(
            request, json_pack("{sO so}", "erasure", request->state, "stub", custody_stub(record)),
            json_pack("{ss sO}", "id", request->params[0], "erased", request->state));
    catalog_run(((struct server *)request->owner)->catalog,
                "UPDATE sessions SET erasure_json = ? WHERE id = ? AND " ERASABLE
                " RETURNING" TO_ERASE,
                json_pack("[Os]", request->state, request->params[0]), marked, request);
    return true;
}

bool api_hold(struct server *server, struct request *request, struct error *err) {
    (void)server;
    return with_reason(request, hold, err);
}

bool api_unhold(struct server *server, struct request *request, struct error *err) {
    (void)server;
    return with_reason(request, unhold, err);
}

bool api_erase(struct server *server, struct request *request, struct error *err) {
    (void)server;
    return with_reason(request, erase, err);
}
