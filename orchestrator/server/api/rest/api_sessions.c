#include "orchestrator/server/api/rest/api_sessions.h"

#include "base/memory.h"
#include "base/schema.h"
#include "base/text.h"
#include "orchestrator/data/holds.h"
#include "orchestrator/data/search.h"
#include "orchestrator/fleet/nodes/forwarding.h"
#include "orchestrator/fleet/nodes/overview.h"
#include "orchestrator/fleet/records/session_store.h"
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/api/cdp/connect.h"
#include "orchestrator/server/sessions/admission.h"
#include "orchestrator/server/sessions/pool.h"
#include "orchestrator/server/sessions/session_options.h"
#include "orchestrator/server/sessions/starting.h"

bool api_ready(struct server *server, struct request *request, struct error *err) {
    if (!admission_has_room(server, err)) {
        err->kind = ERR_UNAVAILABLE;
        return false;
    }
    http_reply_json(request, 200,
                    json_pack("{ss sI}", "status", "ready", "pool",
                              (json_int_t)pool_ready_count(server->pool)));
    return true;
}

bool api_may_see(const json_t *key, const json_t *record) {
    if (key_role(key) == ROLE_AGENT)
        return text_equals(json_text_at(record, "key"), key_name(key));
    return key_opens(key, json_text_at(record, "identity"));
}

bool api_may_connect(const json_t *key, const json_t *record) {
    return key_role(key) == ROLE_ADMIN || text_equals(json_text_at(record, "key"), key_name(key));
}

bool api_session_not_found(const char *id, struct error *err) {
    return error_set(err, ERR_NOT_FOUND,
                     "there is no session \"%.80s\"; `vitrine session list` shows their ids", id);
}

bool api_check_not_erased(const json_t *record, struct error *err) {
    return !json_at(record, "erased.time") ||
           error_set(err, ERR_NOT_FOUND,
                     "the session %s was erased at %s; `vitrine audit` has the record",
                     json_text_at(record, "id"), json_text_at(record, "erased.time"));
}

bool api_check_not_lost(const json_t *record, struct error *err) {
    return !text_equals(json_text_at(record, "endReason"), "nodeLost") ||
           error_set(err, ERR_CONFLICT, "the session %s is lost: %s", json_text_at(record, "id"),
                     json_text_or(record, "endMessage", ""));
}

bool api_check_sealed(const json_t *record, struct error *err) {
    const char *id = json_text_at(record, "id");
    if (!api_check_not_erased(record, err) || !api_check_not_lost(record, err))
        return false;
    if (json_bool_or(record, "sealed", false))
        return true;
    if (text_equals(json_text_at(record, "endReason"), "sealFailed"))
        return error_set(
            err, ERR_CONFLICT,
            "the session %s could not be sealed (%s); mend that and restart the server", id,
            json_text_or(record, "endMessage", ""));
    return error_set(err, ERR_CONFLICT,
                     "the session %s is not sealed yet; end it first: vitrine session end %s", id,
                     id);
}

/* What Browserbase's SDK expects of every session. */
static json_t *browserbase_fields(const json_t *record) {
    const char *changed = json_text_or(
        record, "endedAt", json_text_or(record, "startedAt", json_text_at(record, "createdAt")));
    json_int_t bytes =
        json_int_or(record, "usage.bytesSent", 0) + json_int_or(record, "usage.bytesReceived", 0);
    return json_pack("{sO* sO* ss ss* sI}", "projectId", json_at(record, "identity"), "contextId",
                     json_at(record, "context.id"), "region", SESSION_REGION, "updatedAt", changed,
                     "proxyBytes", bytes);
}

json_t *api_present_attended(const struct request *request, const json_t *record,
                             const json_t *attention) {
    const char *id = json_text_or(record, "id", "");
    json_t *shown = json_copy((json_t *)record);
    json_object_del(shown, "files");
    holds_present(shown, json_at(record, "hold"));
    json_put(shown, "timestampMissing",
             json_boolean(json_bool_or(record, "timestampMissing", false)));
    json_object_update_new(shown, browserbase_fields(record));
    if (((struct server *)request->owner)->fleet)
        json_put(shown, "node", json_stringn(id, strcspn(id, "-")));
    if (!text_equals(json_text_at(record, "status"), "RUNNING"))
        return shown;
    json_put(shown, "attention",
             json_pack("{sO? sO? sI}", "holder", json_at(attention, "holder"), "handoff",
                       json_at(attention, "handoff"), "approvals",
                       (json_int_t)json_array_size(json_at(attention, "approvals"))));
    if (api_may_connect(request->key, record))
        json_put(shown, "connectUrl", connect_url(request, id));
    return shown;
}

json_t *api_present_session(const struct request *request, const json_t *record) {
    const struct live *live =
        text_equals(json_text_at(record, "status"), "RUNNING")
            ? sessions_find(((struct server *)request->owner)->sessions, json_text_at(record, "id"))
            : NULL;
    json_t *shown = api_present_attended(request, record, live ? live->attention : NULL);
    if (!live)
        json_object_del(shown, "attention");
    return shown;
}

static bool created(struct live *live, struct request *request, struct error *err) {
    (void)err;
    json_t *shown = api_present_session(request, live->record);
    /* The SDK's types require these. They are empty, as there is no WebDriver. */
    json_object_update_new(shown, json_pack("{ss ss}", "seleniumRemoteUrl", "", "signingKey", ""));
    http_reply_json(request, 201, shown);
    return true;
}

bool api_session_create(struct server *server, struct request *request, struct error *err) {
    (void)server;
    json_auto_t *options = http_read_json(request, NULL, err);
    if (options)
        starting_begin(request, options, ADMIT_AGENT, created);
    return options != NULL;
}

static void listed(void *user, json_t *rows, const struct error *failure) {
    struct request *request = user;
    if (failure) {
        http_reply_error(request, failure);
        return;
    }
    json_t *list = json_array(), *row;
    size_t index;
    json_array_foreach (rows, index, row)
        json_array_append_new(list, api_present_session(request, json_object_get(row, "record")));
    http_reply_json(request, 200, list);
}

bool api_sessions_list(struct server *server, struct request *request, struct error *err) {
    if (server->fleet)
        overview_list_sessions(server->fleet, request);
    return server->fleet ||
           search_sessions(server, request->key, request->query, listed, request, err);
}

struct lookup {
    struct request *request;
    session_handler *handler;
};

static void found(struct lookup *lookup, const json_t *record, const struct error *failure) {
    struct request *request = lookup->request;
    struct error err;
    if (failure)
        http_reply_error(request, failure);
    else if (!(record && api_may_see(request->key, record)
                   ? lookup->handler(request, record, &err)
                   : api_session_not_found(request->params[0], &err)))
        http_reply_error(request, &err);
    free(lookup);
}

static void found_live(void *user, struct live *live) {
    json_object_set(live->record, "usage", json_object_get(live->answer, "usage"));
    json_object_set(live->record, "files", json_object_get(live->answer, "files"));
    json_auto_t *record = json_copy(live->record);
    json_put(record, "hold", json_null());
    json_put(record, "erased", json_null());
    json_object_update(record, live->custody);
    found(user, record, NULL);
}

static void found_row(void *user, json_t *rows, const struct error *failure) {
    found(user, json_object_get(json_array_get(rows, 0), "record"), failure);
}

static void find_row(void *user, bool in_bucket, const struct error *failure) {
    (void)in_bucket;
    struct request *request = ((struct lookup *)user)->request;
    if (failure)
        found(user, NULL, failure);
    else
        catalog_run(((struct server *)request->owner)->catalog,
                    "SELECT " SEARCH_RECORD " FROM sessions WHERE id = ?",
                    json_pack("[s]", request->params[0]), found_row, user);
}

bool api_with_session(struct request *request, bool fresh, session_handler *handler,
                      struct error *err) {
    struct server *server = request->owner;
    const char *id = request->params[0];
    if (!text_is_name(id))
        return api_session_not_found(id, err);
    struct live *live = sessions_find(server->sessions, id);
    struct lookup *lookup = memory_new(sizeof *lookup);
    *lookup = (struct lookup){request, handler};
    if (!live && server->fleet)
        archive_look_up(server->fleet, id, find_row, lookup);
    else if (!live)
        find_row(lookup, false, NULL);
    else if (api_may_see(request->key, live->record) && live->closing)
        live_wait(live, LIVE_FINISHED, found_live, lookup);
    else if (api_may_see(request->key, live->record) && fresh)
        live_ask(live, json_pack("{ss}", "type", "report"), found_live, lookup);
    else
        found_live(lookup, live);
    return true;
}

/* A running session of another node's is asked about here only if that node was not reached. */
static bool check_reached(const struct request *request, const json_t *record, struct error *err) {
    return json_text_at(record, "endReason") ||
           forwarding_check_ours(((struct server *)request->owner)->fleet, request->params[0], err);
}

static bool refuse_ended(struct request *request, const json_t *record, struct error *err) {
    return check_reached(request, record, err) &&
           error_set(err, ERR_CONFLICT,
                     "the session %s is not running (%s); its log and video show what it did",
                     request->params[0],
                     json_text_or(record, "endReason", "it has not started yet"));
}

struct live *api_running_session(struct request *request) {
    struct live *live =
        sessions_find(((struct server *)request->owner)->sessions, request->params[0]);
    struct error err;
    if (live && live_is_running(live) && api_may_see(request->key, live->record))
        return live;
    if (!api_with_session(request, false, refuse_ended, &err))
        http_reply_error(request, &err);
    return NULL;
}

static bool show(struct request *request, const json_t *record, struct error *err) {
    (void)err;
    http_reply_json(request, 200, api_present_session(request, record));
    return true;
}

static bool show_released(struct request *request, const json_t *record, struct error *err) {
    return check_reached(request, record, err) && show(request, record, err);
}

bool api_session_get(struct server *server, struct request *request, struct error *err) {
    (void)server;
    return api_with_session(request, true, show, err);
}

bool api_session_release(struct server *server, struct request *request, struct error *err) {
    static const char *const statuses[] = {"REQUEST_RELEASE", NULL};
    static const struct schema fields[] = {
        {.key = "status", .type = SCHEMA_TEXT, .required = true, .choices = statuses},
        {.key = "projectId", .type = SCHEMA_TEXT}, /* Browserbase's clients send it */
        {0},
    };
    json_auto_t *options = http_read_json(request, fields, err);
    if (!options)
        return false;
    struct live *live = sessions_find(server->sessions, request->params[0]);
    if (live && api_may_see(request->key, live->record))
        live_end(live, "released", NULL, key_name(request->key));
    return api_with_session(request, false, show_released, err);
}
