#include "orchestrator/server/api/browserbase/context_routes.h"

#include "orchestrator/server/api/reply.h"
#include "orchestrator/server/profiles/context_service.h"

/* The SDK's types require the fields for uploading a profile, which this server does not take. */
static json_t *add_upload_fields(json_t *context) {
    if (context)
        json_object_update_new(context,
                               json_pack("{ss ss ss si}", "uploadUrl", "", "publicKey", "",
                                         "cipherAlgorithm", "", "initializationVectorSize", 0));
    return context;
}

static void on_created(void *request, json_t *context, const struct error *failure) {
    json_auto_t *shown = json_copy(context);
    reply_created(request, add_upload_fields(shown), failure);
}

static void on_found_for_update(void *request, json_t *context, const struct error *failure) {
    json_auto_t *shown = json_copy(context);
    reply_ok(request, add_upload_fields(shown), failure);
}

static bool trim_name(json_t *value, struct error *err) {
    struct span name = span_trim(json_span(value));
    if (!name.len)
        return error_set(err, ERR_INVALID, "is empty; give a name, or leave it out");
    return json_string_setn(value, name.data, name.len) == 0;
}

static bool create_context(void *profiles, struct request *request, struct error *err) {
    static const struct schema fields[] = {
        {.key = "name", .type = SCHEMA_TEXT, .max = 256, .check = trim_name},
        {.key = "projectId", .type = SCHEMA_TEXT},
        {0},
    };
    json_auto_t *body = http_read_json(request, fields, err);
    if (!body)
        return false;
    context_service_create(profiles, request->principal, json_text_at(body, "projectId"),
                           json_text_at(body, "name"), on_created, request);
    return true;
}

static bool show_context(void *profiles, struct request *request, struct error *err) {
    (void)err;
    context_service_find(profiles, request->principal, request->params[0], reply_ok, request);
    return true;
}

static bool update_context(void *profiles, struct request *request, struct error *err) {
    json_auto_t *body = http_read_json(request, NULL, err);
    if (!body)
        return false;
    if (!json_is_object(body) || json_object_size(body))
        return error_set(err, ERR_INVALID,
                         "a context has nothing to set, so send no body; a session with persist: "
                         "true, or `vitrine cookies import`, changes what it holds");
    context_service_find(profiles, request->principal, request->params[0], on_found_for_update,
                         request);
    return true;
}

static bool delete_context(void *profiles, struct request *request, struct error *err) {
    (void)err;
    context_service_delete(profiles, request->principal, request->params[0], reply_ok, request);
    return true;
}

static const struct route routes[] = {
    {"POST", "/v1/contexts", DRIVERS, create_context, ROUTE_NAMES_IDENTITY, NULL},
    {"GET", "/v1/contexts/*", EVERYONE, show_context, 0, NULL},
    {"PUT", "/v1/contexts/*", DRIVERS, update_context, 0, NULL},
    {"DELETE", "/v1/contexts/*", DRIVERS, delete_context, 0, NULL},
    {0},
};

void context_routes_add(struct router *router, struct profiles *profiles) {
    router_add(router, routes, profiles);
}
