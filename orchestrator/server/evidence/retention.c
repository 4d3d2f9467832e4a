#include "orchestrator/server/evidence/retention.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/data/holds.h"
#include "orchestrator/fleet/records/retention.h"
#include "orchestrator/fleet/records/session_store.h"
#include "orchestrator/fleet/records/upload_queue.h"
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/api/rest/api_sessions.h"
#include "recorder/evidence/bag.h"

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

/* In a sweep, one that cannot be erased holds up no other. It stays marked for the next sweep. */
static void erase_next(struct erasure *erasure, const struct error *failure) {
    if (failure && !erasure->request) {
        log_error("session %s is not erased yet, which is tried again each hour: %s",
                  json_text_at(current(erasure), "id"), failure->message);
        failure = NULL;
    }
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

static const struct schema reason_fields[] = {
    {.key = "reason", .type = SCHEMA_TEXT, .required = true, .max = 2000}, {0}};

/* Leaves {reason, key, time} in request->state, and "hold" if the body names one. */
static bool read_act(struct request *request, const struct schema *fields, struct error *err) {
    json_auto_t *body = http_read_json(request, fields, err);
    if (!body)
        return false;
    if (!span_trim(json_span(json_at(body, "reason"))).len)
        return error_set(err, ERR_INVALID, "reason: say why, for the audit log");
    data_folder_draw(&((struct server *)request->owner)->data, DATA_SMALL_WRITE_BYTES);
    request->state = describe_act(key_name(request->key), json_text_at(body, "reason"));
    json_object_set(request->state, "hold", json_at(body, "hold"));
    return true;
}

static void look_up(struct request *request, session_handler *handler,
                    const struct error *failure) {
    struct error err;
    if (failure || !api_with_session(request, false, handler, &err))
        http_reply_error(request, failure ?: &err);
}

/* After a "hold", the answer's `hold` is that one, so that the caller learns its id. */
static bool show_holds(struct request *request, const json_t *record, struct error *err) {
    (void)err;
    json_t *answer = json_pack("{ss}", "id", request->params[0]);
    holds_present(answer, json_at(record, "hold"));
    json_object_set(answer, "hold",
                    holds_find(json_at(answer, "holds"), json_text_at(request->state, "hold")));
    http_reply_json(request, 200, answer);
    return true;
}

static void changed_in_fleet(void *request, const struct error *failure) {
    look_up(request, show_holds, failure);
}

static void changed(void *user, json_t *rows, const struct error *failure) {
    struct request *request = user;
    const json_t *row = json_array_get(rows, 0);
    struct live *live =
        sessions_find(((struct server *)request->owner)->sessions, request->params[0]);
    struct error err;
    if (live && row)
        json_object_set_new(live->custody, "hold", json_deep_copy(json_at(row, "hold")));
    if (row)
        show_holds(request, row, &err);
    else
        http_reply_error(request, failure ?: &(struct error){ERR_CONFLICT, CUSTODY_BEING_ERASED});
}

/* Adds the hold ?2 unless it is there, or with null removes the one with the id ?1. */
#define CHANGE_HOLDS                                                                           \
    "UPDATE sessions SET hold_json = (SELECT nullif(json_group_array(json(value)), '[]') FROM" \
    " (SELECT value FROM json_each(hold_json) WHERE ?2 IS NOT NULL OR value ->> 'id' != ?1"    \
    " UNION ALL SELECT ?2 WHERE ?2 IS NOT NULL AND NOT EXISTS"                                 \
    " (SELECT 1 FROM json_each(hold_json) WHERE value ->> 'id' = ?1)))"                        \
    " WHERE id = ?3 AND erasure_json IS NULL RETURNING hold_json"

static bool change_holds(struct request *request, json_t *hold, bool adds, struct error *err) {
    struct server *server = request->owner;
    const char *id = request->params[0];
    json_object_set(request->state, "hold", json_at(hold, "id"));
    if (!audit_write(server, key_name(request->key), adds ? "hold" : "unhold",
                     json_pack("{ss sO sO sO*}", "session", id, "reason",
                               json_at(request->state, "reason"), "hold", json_at(hold, "id"),
                               "holder", adds ? NULL : json_at(hold, "key")),
                     err))
        return false;
    if (server->fleet)
        upload_queue_decide(server->fleet, id, json_pack("{sO}", adds ? "hold" : "unhold", hold),
                            changed_in_fleet, request);
    else
        catalog_run(server->catalog, CHANGE_HOLDS,
                    json_pack("[OO?s]", json_at(hold, "id"), adds ? hold : NULL, id), changed,
                    request);
    return true;
}

static bool hold(struct request *request, const json_t *record, struct error *err) {
    json_auto_t *holds = holds_read(json_at(record, "hold")), *added = holds_make(request->state);
    return api_check_not_erased(record, err) && holds_have_room(holds, added, err) &&
           change_holds(request, added, true, err);
}

static bool unhold(struct request *request, const json_t *record, struct error *err) {
    json_auto_t *holds = holds_read(json_at(record, "hold"));
    const char *id = json_text_at(request->state, "hold");
    if (!api_check_not_erased(record, err))
        return false;
    if (!id && !json_array_size(holds))
        return show_holds(request, record, err);
    json_t *lifted = holds_choose(holds, id, key_name(request->key), err);
    return lifted && change_holds(request, lifted, false, err);
}

static void refreshed(void *request, const struct error *failure) {
    look_up(request, unhold, failure);
}

static void refuse_erasure(struct request *request, const struct error *why) {
    struct error err;
    bool logged = audit_write(request->owner, key_name(request->key), "erase.refuse",
                              json_pack("{ss sO so}", "session", request->params[0], "reason",
                                        json_at(request->state, "reason"), "refusal",
                                        json_clean(why->message)),
                              &err);
    http_reply_error(request, logged ? why : &err);
}

static bool explain_refusal(struct request *request, const json_t *record, struct error *err) {
    json_auto_t *holds = holds_read(json_at(record, "hold"));
    if (api_check_not_erased(record, err))
        holds_refuse_erasure(holds, err);
    refuse_erasure(request, err);
    return true;
}

static void marked(void *user, json_t *rows, const struct error *failure) {
    if (json_array_size(rows))
        erase_rows(((struct request *)user)->owner, user, rows);
    else
        look_up(user, explain_refusal, failure);
}

static void erased_in_fleet(void *user, const struct error *failure) {
    struct request *request = user;
    if (!failure)
        http_reply_json(request, 200,
                        json_pack("{ss sO}", "id", request->params[0], "erased", request->state));
    else if (failure->kind == ERR_CONFLICT)
        refuse_erasure(request, failure);
    else
        http_reply_error(request, failure);
}

static bool erase(struct request *request, const json_t *record, struct error *err) {
    struct server *server = request->owner;
    if (!api_check_not_erased(record, err))
        return false;
    if (api_check_not_lost(record, err) && !api_check_sealed(record, err))
        refuse_erasure(request, err);
    else if (server->fleet)
        upload_queue_decide(
            server->fleet, request->params[0],
            json_pack("{sO so}", "erasure", request->state, "stub", custody_stub(record)),
            erased_in_fleet, request);
    else
        catalog_run(server->catalog,
                    "UPDATE sessions SET erasure_json = ? WHERE id = ? AND " ERASABLE
                    " RETURNING" TO_ERASE,
                    json_pack("[Os]", request->state, request->params[0]), marked, request);
    return true;
}

bool api_hold(struct server *server, struct request *request, struct error *err) {
    (void)server;
    return read_act(request, reason_fields, err) && api_with_session(request, false, hold, err);
}

bool api_unhold(struct server *server, struct request *request, struct error *err) {
    const struct schema fields[] = {
        reason_fields[0], {.key = "hold", .type = SCHEMA_TEXT, .max = 64}, {0}};
    if (!read_act(request, fields, err))
        return false;
    if (!server->fleet || !text_is_name(request->params[0]))
        return api_with_session(request, false, unhold, err);
    /* The hold may have come through another node a moment ago. */
    archive_refresh(server->fleet, request->params[0], refreshed, request);
    return true;
}

bool api_erase(struct server *server, struct request *request, struct error *err) {
    (void)server;
    return read_act(request, reason_fields, err) && api_with_session(request, false, erase, err);
}
