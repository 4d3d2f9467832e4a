#include "orchestrator/server/api/rest/session_routes.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/data/holds.h"
#include "orchestrator/server/api/reply.h"
#include "orchestrator/server/sessions/session_options.h"

struct session_routes {
    struct session_lookup lookup;
    struct connect_urls urls;
    struct starting *starting;
    struct operators *operators;
    struct reruns *reruns;
};

/* Browserbase's SDK expects these of every session. */
static json_t *browserbase_fields(const json_t *record) {
    const char *changed = json_text_or(
        record, "endedAt", json_text_or(record, "startedAt", json_text_at(record, "createdAt")));
    json_int_t bytes =
        json_int_or(record, "usage.bytesSent", 0) + json_int_or(record, "usage.bytesReceived", 0);
    return json_pack("{sO* sO* ss ss* sI}", "projectId", json_at(record, "identity"), "contextId",
                     json_at(record, "context.id"), "region", SESSION_REGION, "updatedAt", changed,
                     "proxyBytes", bytes);
}

/* `attention` is NULL unless the session is known to be running. */
static json_t *present(const struct request *request, const json_t *record,
                       const json_t *attention) {
    const struct session_routes *self = request->route_user;
    const char *id = json_text_or(record, "id", "");
    json_t *shown = json_copy((json_t *)record);
    json_object_del(shown, "files");
    holds_present(shown, json_at(record, "hold"));
    json_object_update_missing_new(shown, json_pack("{s[] sn}", "flags", "review"));
    json_put(shown, "timestampMissing",
             json_boolean(json_bool_or(record, "timestampMissing", false)));
    json_object_update_new(shown, browserbase_fields(record));
    if (self->lookup.cluster->shows_node)
        json_put(shown, "node", json_stringn(id, strcspn(id, "-")));
    if (!text_equals(json_text_at(record, "status"), "RUNNING"))
        return shown;
    if (attention)
        json_put(shown, "attention",
                 json_pack("{sO? sO? sI}", "holder", json_at(attention, "holder"), "handoff",
                           json_at(attention, "handoff"), "approvals",
                           (json_int_t)json_array_size(json_at(attention, "approvals"))));
    if (principal_may_connect(request->principal, json_text_at(record, "key")) &&
        !json_at(record, "toolsOnly"))
        json_put(shown, "connectUrl", connect_url(&self->urls, request, id));
    return shown;
}

static json_t *present_found(const struct request *request, const json_t *found) {
    return present(request, json_at(found, "record"), json_at(found, "attention"));
}

static json_t *present_started(const struct request *request,
                               const struct active_session *session) {
    json_auto_t *none = json_object();
    return present(request, session->record, session->attention ?: none);
}

static void on_created(void *request, struct active_session *session, const struct error *failure) {
    if (failure) {
        http_reply_error(request, failure);
        return;
    }
    json_t *shown = present_started(request, session);
    /* The SDK's types require these. They are empty, because there is no WebDriver. */
    json_object_update_new(shown, json_pack("{ss ss}", "seleniumRemoteUrl", "", "signingKey", ""));
    http_reply_json(request, 201, shown);
}

static bool create(void *user, struct request *request, struct error *err) {
    const struct session_routes *self = user;
    json_auto_t *options = http_read_json(request, NULL, err);
    if (!options)
        return false;
    if (json_at(options, "rerun") && !json_is_null(json_at(options, "rerun")))
        reruns_begin(self->reruns, request->principal, options, -1, on_created, request);
    else
        reply_await_start(request, starting_begin(self->starting, request->principal, options,
                                                  ADMIT_AGENT, on_created, request));
    return true;
}

static bool prepare_rerun(void *user, struct request *request, struct error *err) {
    request->body.limit = RERUNS_UPLOAD_LIMIT;
    request->spool_fd = reruns_open_upload(((const struct session_routes *)user)->reruns, err);
    return request->spool_fd >= 0;
}

/* The body is the archive, so the options come in the query. */
static bool create_rerun(void *user, struct request *request, struct error *err) {
    const struct session_routes *self = user;
    json_auto_t *options =
        json_read_document(span_of(json_text_or(request->query, "options", "{}")), err);
    if (!json_is_object(options))
        return error_set(err, ERR_INVALID,
                         "options: must be a JSON object, as the body of POST /v1/sessions is");
    reruns_begin(self->reruns, request->principal, options, take_fd(&request->spool_fd), on_created,
                 request);
    return true;
}

static void on_login_started(void *request, struct active_session *session,
                             const struct error *failure) {
    if (failure)
        http_reply_error(request, failure);
    else
        http_reply_json(request, 201, present_started(request, session));
}

static bool log_in(void *user, struct request *request, struct error *err) {
    const struct session_routes *self = user;
    json_auto_t *body = http_read_json(request, NULL, err);
    if (!body)
        return false;
    struct start *start = operators_log_in(self->operators, request->principal, request->params[0],
                                           body, on_login_started, request, err);
    if (start)
        reply_await_start(request, start);
    return start != NULL;
}

static void on_listed(void *request, json_t *sessions, const struct error *failure) {
    json_auto_t *list = json_array();
    for (size_t i = 0; i < json_array_size(sessions); i++)
        json_array_append_new(list, present_found(request, json_array_get(sessions, i)));
    reply_ok(request, list, failure);
}

static bool list(void *user, struct request *request, struct error *err) {
    (void)err;
    const struct session_routes *self = user;
    records_list(self->lookup.records, request->principal, request->query, on_listed, request);
    return true;
}

static void on_found(void *request, json_t *found, const struct error *failure) {
    if (failure)
        http_reply_error(request, failure);
    else
        http_reply_json(request, 200, present_found(request, found));
}

static bool show(void *user, struct request *request, struct error *err) {
    (void)err;
    const struct session_routes *self = user;
    records_find(self->lookup.records, request->principal, request->params[0], RECORDS_WITH_USAGE,
                 on_found, request);
    return true;
}

static void on_released(void *user, json_t *found, const struct error *failure) {
    const struct session_routes *self = ((struct request *)user)->route_user;
    struct error err;
    if (!failure && !session_lookup_check_reached(&self->lookup, json_at(found, "record"), &err))
        failure = &err;
    on_found(user, found, failure);
}

static bool release(void *user, struct request *request, struct error *err) {
    const struct session_routes *self = user;
    const char *id = request->params[0];
    json_auto_t *body = http_read_json(request, NULL, err);
    if (!body || !operators_release(self->operators, request->principal, id, body, err))
        return false;
    records_find(self->lookup.records, request->principal, id, RECORDS_BRIEF, on_released, request);
    return true;
}

static const struct route routes[] = {
    {"POST", "/v1/sessions", DRIVERS, create, .flags = ROUTE_NAMES_IDENTITY},
    {"POST", "/v1/reruns", DRIVERS, create_rerun, ROUTE_FRESH_CONFIG, prepare_rerun},
    {"GET", "/v1/sessions", EVERYONE, .handle = list},
    {"GET", "/v1/sessions/*", EVERYONE, show, .flags = ROUTE_SESSION},
    {"POST", "/v1/sessions/*", DRIVERS, release, .flags = ROUTE_SESSION},
    {"POST", "/v1/identities/*/login", OPERATORS, log_in,
     .flags = ROUTE_IDENTITY | ROUTE_FRESH_CONFIG},
    {0},
};

void session_routes_add(struct router *router, struct session_lookup lookup,
                        struct connect_urls urls, struct starting *starting,
                        struct operators *operators, struct reruns *reruns) {
    struct session_routes *self = memory_new(sizeof *self);
    *self = (struct session_routes){lookup, urls, starting, operators, reruns};
    router_add(router, routes, self);
}
