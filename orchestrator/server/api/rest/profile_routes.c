#include "orchestrator/server/api/rest/profile_routes.h"

#include "identity/cookies/cookie_file.h"
#include "orchestrator/server/api/reply.h"
#include "orchestrator/server/profiles/profile_admin.h"

static bool read_query(const struct request *request, struct profile_name *name,
                       struct error *err) {
    static const char *const formats[] = {"playwright", "netscape", "list", NULL};
    static const struct schema fields[] = {
        {.key = "context", .type = SCHEMA_TEXT, .check = schema_check_name},
        {.key = "format", .type = SCHEMA_TEXT, .choices = formats},
        {0},
    };
    if (!schema_check(&(struct schema){.type = SCHEMA_OBJECT, .fields = fields}, request->query,
                      err))
        return false;
    *name = (struct profile_name){request->params[0], http_query(request, "context") ?: "default"};
    return true;
}

static void reply_text(void *request, json_t *text, const struct error *failure) {
    if (failure)
        http_reply_error(request, failure);
    else
        http_reply(request, 200, "Content-Type: text/plain; charset=utf-8\r\n", json_span(text));
}

static void reply_advising_retry(void *request, json_t *result, const struct error *failure) {
    if (failure && failure->kind == ERR_CONFLICT)
        http_reply_error_advising(request, failure, true);
    else
        reply_ok(request, result, failure);
}

static result_fn *reply_to_change(const struct profiles *profiles, struct profile_name name) {
    return profile_admin_is_being_saved(profiles, name) ? reply_advising_retry : reply_ok;
}

static bool export_cookies(void *profiles, struct request *request, struct error *err) {
    struct profile_name name;
    if (!read_query(request, &name, err))
        return false;
    enum cookie_format format = COOKIES_LIST;
    if (text_equals(http_query(request, "format"), "playwright"))
        format = COOKIES_PLAYWRIGHT;
    else if (text_equals(http_query(request, "format"), "netscape"))
        format = COOKIES_NETSCAPE;
    profile_admin_export(profiles, request->principal, name, format,
                         format == COOKIES_NETSCAPE ? reply_text : reply_ok, request);
    return true;
}

static bool allow_cookie_file(void *profiles, struct request *request, struct error *err) {
    (void)profiles;
    (void)err;
    request->body.limit = COOKIE_FILE_LIMIT;
    return true;
}

static bool import_cookies(void *profiles, struct request *request, struct error *err) {
    struct profile_name name;
    if (!read_query(request, &name, err))
        return false;
    profile_admin_import(profiles, request->principal, name, bytes_span(&request->body),
                         reply_to_change(profiles, name), request);
    return true;
}

static bool list_versions(void *profiles, struct request *request, struct error *err) {
    struct profile_name name;
    if (!read_query(request, &name, err))
        return false;
    profile_admin_list(profiles, request->principal, name, reply_ok, request);
    return true;
}

static bool roll_back(void *profiles, struct request *request, struct error *err) {
    static const struct schema fields[] = {
        {.key = "version", .type = SCHEMA_INTEGER, .required = true, .min = 1, .max = INT32_MAX},
        {0},
    };
    struct profile_name name;
    json_auto_t *body = http_read_json(request, fields, err);
    if (!body || !read_query(request, &name, err))
        return false;
    profile_admin_roll_back(profiles, request->principal, name, json_int_or(body, "version", 0),
                            reply_to_change(profiles, name), request);
    return true;
}

#define FLAGS (ROUTE_IDENTITY | ROUTE_FRESH_CONFIG)

static const struct route routes[] = {
    {"GET", "/v1/identities/*/cookies", ROLE_ADMIN, export_cookies, FLAGS, NULL},
    {"POST", "/v1/identities/*/cookies", ROLE_ADMIN, import_cookies, FLAGS, allow_cookie_file},
    {"GET", "/v1/identities/*/profile", STAFF, list_versions, FLAGS, NULL},
    {"POST", "/v1/identities/*/profile/rollback", ROLE_ADMIN, roll_back, FLAGS, NULL},
    {0},
};

void profile_routes_add(struct router *router, struct profiles *profiles) {
    router_add(router, routes, profiles);
}
