#include "orchestrator/server/api/rest/extension_routes.h"

#include "orchestrator/server/api/reply.h"
#include "orchestrator/server/api/reply_now.h"

static bool list_extensions(void *extensions, struct request *request, struct error *err) {
    return reply_now(
        request, extension_service_list(extensions, request->principal, request->params[0], err));
}

/* A package is too large for memory, so the body goes straight to a file. */
static bool prepare_install(void *extensions, struct request *request, struct error *err) {
    static const char *const booleans[] = {"true", "false", NULL};
    static const struct schema fields[] = {
        {.key = "drive", .type = SCHEMA_TEXT, .choices = booleans}, {0}};
    static const struct schema query = {.type = SCHEMA_OBJECT, .fields = fields};
    if (!extension_service_check_name(request->params[1], err) ||
        !schema_check(&query, request->query, err))
        return false;
    request->body.limit = EXTENSION_MAX_PACKED;
    request->body_limit_name = "the limit on a packed extension";
    request->spool_fd = extension_service_make_file(extensions, err);
    return request->spool_fd >= 0;
}

static bool install_extension(void *extensions, struct request *request, struct error *err) {
    (void)err;
    bool drive = text_equals(http_query(request, "drive"), "true");
    extension_service_install(extensions, request->principal, request->params[0],
                              request->params[1], request->spool_fd, drive, reply_ok, request);
    return true;
}

static bool remove_extension(void *extensions, struct request *request, struct error *err) {
    (void)err;
    extension_service_remove(extensions, request->principal, request->params[0], request->params[1],
                             reply_ok, request);
    return true;
}

#define FLAGS (ROUTE_IDENTITY | ROUTE_FRESH_CONFIG)

static const struct route routes[] = {
    {"GET", "/v1/identities/*/extensions", STAFF, list_extensions, .flags = FLAGS},
    {"PUT", "/v1/identities/*/extensions/*", ROLE_ADMIN, install_extension, .flags = FLAGS,
     .prepare = prepare_install},
    {"DELETE", "/v1/identities/*/extensions/*", ROLE_ADMIN, remove_extension, .flags = FLAGS},
    {0},
};

void extension_routes_add(struct router *router, struct extension_service *extensions) {
    router_add(router, routes, extensions);
}
