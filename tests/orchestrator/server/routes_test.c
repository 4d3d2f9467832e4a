#include "orchestrator/server/routes.h"

#include "tests/support/unit.h"

#include <ctype.h>

/* Both sides map "METHOD PATH" to the bits of its roles. */
static json_t *served(void) {
    static struct settings settings;
    static struct storage storage;
    static struct services all = {.settings = &settings, .storage = &storage};
    static struct router *router; /* it lasts as long as the process */
    router = routes_build(&all, NULL);
    json_t *routes = json_object();
    for (size_t i = 0; router_table(router, i); i++) {
        for (const struct route *route = router_table(router, i); route->path; route++) {
            AUTO_FREE char *name = memory_format("%s %s", route->method, route->path);
            cr_assert_null(json_object_get(routes, name), "%s is in two rows", name);
            cr_assert_eq(!route->roles, !!(route->flags & ROUTE_NO_KEY), "%s", name);
            /* Without these flags, a route would skip the check of the identity or the node. */
            if (text_starts(route->path, "/v1/identities/*"))
                cr_assert(route->flags & ROUTE_IDENTITY, "%s", name);
            if (text_starts(route->path, "/v1/sessions/*"))
                cr_assert(route->flags & ROUTE_SESSION, "%s", name);
            json_object_set_new(routes, name, json_integer(route->roles));
        }
    }
    return routes;
}

static void add(json_t *routes, const char *method, const char *path, const json_t *operation) {
    char name[256];
    size_t len = 0;
    while (*method)
        name[len++] = (char)toupper(*method++);
    name[len++] = ' ';
    for (const char *at = text_equals(path, "/") ? "" : path; *at; at++) {
        name[len++] = *at;
        if (*at == '{') {
            name[len - 1] = '*';
            at = strchr(at, '}');
        }
    }
    json_int_t roles = 0;
    for (size_t i = 0; role_names[i]; i++)
        roles |= json_lists(json_at(operation, "x-roles"), role_names[i]) << i;
    roles |= json_lists(json_at(operation, "x-links"), "view") ? ROLE_VIEW_LINK : 0;
    roles |= json_lists(json_at(operation, "x-links"), "control") ? ROLE_CONTROL_LINK : 0;
    json_object_setn_new(routes, name, len, json_integer(roles));
}

static json_t *documented(void) {
    json_auto_t *document = json_load_file("docs/openapi.json", 0, NULL);
    json_t *routes = json_object(), *item, *operation;
    const char *path, *method;
    json_object_foreach (json_at(document, "paths"), path, item) {
        json_object_foreach (item, method, operation) {
            const json_t *socket = json_at(operation, "x-websocket");
            if (json_at(operation, "x-roles"))
                add(routes, json_is_true(socket) ? "ws" : method, path, operation);
            if (json_is_object(socket))
                add(routes, "ws", path, socket);
        }
    }
    return routes;
}

Test(routes, the_tables_and_the_openapi_document_agree) {
    json_auto_t *tables = served(), *document = documented();
    const char *name;
    json_t *roles;
    cr_assert_gt(json_object_size(tables), 0);
    json_object_foreach (tables, name, roles)
        cr_expect(json_equal(roles, json_object_get(document, name)),
                  "docs/openapi.json lacks %s, or has other roles for it", name);
    json_object_foreach (document, name, roles)
        cr_expect(json_object_get(tables, name), "the server lacks %s", name);
}
