#include "orchestrator/server/api/routes.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/net/host.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/fleet/nodes/forwarding.h"
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/access/sign_in.h"
#include "orchestrator/server/api/address.h"
#include "orchestrator/server/api/browserbase/browserbase_gaps.h"
#include "orchestrator/server/api/cdp/connect.h"
#include "orchestrator/server/api/config_refresh.h"
#include "orchestrator/server/api/console.h"
#include "orchestrator/server/api/rest/api_keys.h"
#include "orchestrator/server/api/rest/api_operators.h"
#include "orchestrator/server/api/rest/api_profiles.h"
#include "orchestrator/server/api/rest/api_records.h"
#include "orchestrator/server/api/rest/api_sessions.h"
#include "orchestrator/server/api/rest/api_uploads.h"
#include "orchestrator/server/api/rest/viewing.h"
#include "orchestrator/server/api/route.h"
#include "orchestrator/server/evidence/retention.h"

static bool api_health(struct server *server, struct request *request, struct error *err) {
    (void)server;
    (void)err;
    http_reply_json(request, 200, json_pack("{ss}", "status", "ok"));
    return true;
}

static const struct route routes[] = {
    {"GET", "", NO_KEY | ANY_ORIGIN, api_console_file, NULL},
    {"GET", "/console.js", NO_KEY | ANY_ORIGIN, api_console_file, NULL},
    {"GET", "/console.css", NO_KEY | ANY_ORIGIN, api_console_file, NULL},
    {"GET", "/icon.svg", NO_KEY | ANY_ORIGIN, api_console_file, NULL},
    {"POST", "/v1/sign-in", EVERYONE | ANY_ORIGIN, api_sign_in, NULL},
    {"GET", "/v1/sign-in", EVERYONE, api_signed_in, NULL},
    {"DELETE", "/v1/sign-in", EVERYONE, api_sign_out, NULL},
    {"GET", "/v1/sentences", EVERYONE, api_sentences, NULL},
    {"GET", "/healthz", NO_KEY, api_health, NULL},
    {"GET", "/readyz", NO_KEY, api_ready, NULL},
    {"WS", "/devtools/browser/*", NO_KEY | DEVTOOLS_ORIGIN, connect_to_session, NULL},
    {"WS", "/devtools/browser/*/devtools/page/*", NO_KEY | DEVTOOLS_ORIGIN, connect_to_page, NULL},
    {"WS", "/connect", DRIVERS, connect_to_new_session, NULL},
    {"WS", "/chromium", DRIVERS, connect_to_new_session, NULL},
    {"WS", "/chrome", DRIVERS, connect_to_new_session, NULL},
    {"WS", "/chromium/playwright", DRIVERS, connect_refuse_playwright, NULL},
    {"WS", "/chrome/playwright", DRIVERS, connect_refuse_playwright, NULL},
    {"WS", "", DRIVERS, connect_to_new_session, NULL},
    {"POST", "/v1/sessions", DRIVERS, api_session_create, NULL},
    {"GET", "/v1/sessions", EVERYONE, api_sessions_list, NULL},
    {"GET", "/v1/sessions/*", EVERYONE, api_session_get, NULL},
    {"POST", "/v1/sessions/*", DRIVERS, api_session_release, NULL},
    {"GET", "/v1/sessions/*/actions", EVERYONE, api_actions, NULL},
    {"GET", "/v1/sessions/*/video", EVERYONE | CONSOLE_LINK, api_video, NULL},
    {"GET", "/v1/sessions/*/evidence", RECORD_KEEPERS | CONSOLE_LINK, api_evidence, NULL},
    {"GET", "/v1/sessions/*/verify", STAFF, api_verify, NULL},
    {"GET", "/v1/sessions/*/files", EVERYONE, api_files_list, NULL},
    {"GET", "/v1/sessions/*/files/*", EVERYONE | CONSOLE_LINK, api_file_get, NULL},
    {"POST", "/v1/sessions/*/uploads", DRIVERS, api_upload, api_upload_prepare},
    {"GET", "/v1/sessions/*/screen", EVERYONE, api_screen, NULL},
    {"WS", "/v1/sessions/*/vnc", EVERYONE | CONSOLE_LINK, api_vnc, NULL},
    {"GET", "/v1/sessions/*/control", EVERYONE, api_control_get, NULL},
    {"POST", "/v1/sessions/*/control", OPERATORS, api_control, NULL},
    {"GET", "/v1/approvals", OPERATORS, api_approvals_list, NULL},
    {"POST", "/v1/approvals/*", OPERATORS, api_approval_decide, NULL},
    {"POST", "/v1/sessions/*/hold", RECORD_KEEPERS, api_hold, NULL},
    {"POST", "/v1/sessions/*/unhold", RECORD_KEEPERS, api_unhold, NULL},
    {"POST", "/v1/sessions/*/erase", ROLE_ADMIN, api_erase, NULL},
    {"GET", "/v1/audit", RECORD_KEEPERS, api_audit_read, NULL},
    {"GET", "/v1/audit/verify", RECORD_KEEPERS, api_audit_verify, NULL},
    {"GET", "/v1/signing-keys", STAFF, api_signing_keys, NULL},
    {"POST", "/v1/signing-keys", ROLE_ADMIN, api_signing_rotate, NULL},
    {"POST", "/v1/exports", RECORD_KEEPERS, api_export, NULL},
    {"GET", "/v1/identities", STAFF, api_identities_list, NULL},
    {"GET", "/v1/identities/*", STAFF, api_identity_get, NULL},
    {"PUT", "/v1/identities/*", ROLE_ADMIN, api_identity_put, NULL},
    {"DELETE", "/v1/identities/*", ROLE_ADMIN, api_identity_delete, NULL},
    {"POST", "/v1/identities/*/login", OPERATORS, api_login, NULL},
    {"GET", "/v1/identities/*/cookies", ROLE_ADMIN, api_cookies_get, NULL},
    {"POST", "/v1/identities/*/cookies", ROLE_ADMIN, api_cookies_import, api_cookies_prepare},
    {"GET", "/v1/identities/*/profile", STAFF, api_profile_list, NULL},
    {"POST", "/v1/identities/*/profile/rollback", ROLE_ADMIN, api_profile_roll_back, NULL},
    {"GET", "/v1/identities/*/secrets", ROLE_ADMIN, api_secrets_list, NULL},
    {"PUT", "/v1/identities/*/secrets/*", ROLE_ADMIN, api_secret_put, NULL},
    {"DELETE", "/v1/identities/*/secrets/*", ROLE_ADMIN, api_secret_delete, NULL},
    {"GET", "/v1/keys", ROLE_ADMIN, api_keys_list, NULL},
    {"POST", "/v1/keys", ROLE_ADMIN, api_key_create, NULL},
    {"DELETE", "/v1/keys/*", ROLE_ADMIN, api_key_revoke, NULL},
    {0},
};

static const struct route *const tables[] = {routes,           browserbase_routes, discovery_routes,
                                             extension_routes, operations_routes,  NULL};

/* Parameters are never decoded: no valid one needs an escape. */
static bool path_matches(const char *pattern, struct request *request) {
    struct span wanted = span_of(pattern), given = span_of(request->path);
    if (given.len && given.data[given.len - 1] == '/')
        given.len--;
    for (size_t params = 0; wanted.data && given.data;) {
        struct span want = span_cut(&wanted, '/'), got = span_cut(&given, '/');
        if (span_equals(want, "*")
                ? !got.len || !span_copy(got, request->params[params++], HTTP_PARAM_SIZE)
                : want.len != got.len || memcmp(want.data, got.data, got.len) != 0)
            return false;
    }
    return !wanted.data && !given.data;
}

static bool find_route(struct request *request, struct error *err) {
    const char *method = text_equals(request->method, "HEAD") ? "GET" : request->method;
    if (request->is_websocket && text_equals(request->method, "GET"))
        method = "WS";
    error_set(err, ERR_NOT_FOUND, "there is no such route; docs/api.md lists them");
    for (size_t i = 0; tables[i]; i++) {
        for (const struct route *route = tables[i]; route->path; route++) {
            if (!path_matches(route->path, request))
                continue;
            if (text_equals(route->method, method)) {
                request->route = route;
                return true;
            }
            if (text_equals(route->method, "WS"))
                error_set(err, ERR_INVALID,
                          "this is a WebSocket address; give it to a client as ws://");
            else
                error_set(err, ERR_METHOD,
                          "this route does not take %s; docs/api.md lists the methods", method);
        }
    }
    return browserbase_explain_gap(request->path, err);
}

const char *routes_presented_key(const struct request *request) {
    const char *authorization = http_header(request, "authorization");
    if (authorization && strncasecmp(authorization, "Bearer ", 7) == 0)
        return authorization + 7;
    if (http_header(request, "x-bb-api-key"))
        return http_header(request, "x-bb-api-key");
    /* URLs end up in logs, so only where clients have no other way. */
    if (!request->is_websocket && !(request->route && request->route->roles & KEY_IN_URL))
        return NULL;
    return http_query(request, "apiKey") ? http_query(request, "apiKey")
                                         : http_query(request, "token");
}

/* Browsers say which page sends a request, and a page cannot change that. The server's own address
 * passes, because some WebSocket libraries send it; its name does not, because a page can point a
 * name of its own at this machine, unless it is that of publicUrl. */
static bool check_origin(const struct request *request, struct error *err) {
    const char *origin = http_header(request, "origin");
    const char *site = http_header(request, "sec-fetch-site");
    struct url url = url_split(span_of(origin));
    struct host host;
    struct error no_host;
    bool own = url.scheme.data && host_parse(url.host, &host, &no_host) &&
               (host.is_address || text_equals(host.name, "localhost")) &&
               text_equals(url.host.data, http_header(request, "host"));
    if ((!origin || own || address_is_public_origin(request->owner, origin)) &&
        !text_equals(site, "cross-site") && !text_equals(site, "same-site"))
        return true;
    bool like_console = text_equals(site, "same-origin") ||
                        text_equals(url.host.data, http_header(request, "host"));
    if (like_console && !request->is_websocket && !routes_presented_key(request))
        return error_set(err, ERR_UNAUTHORIZED, "the sign-in has ended; sign in again");
    return error_set(err, ERR_DENIED,
                     "web pages may not use this server; connect from a program, without an Origin "
                     "header");
}

static bool check_access(const struct request *request, struct error *err) {
    if (!(request->route->roles & key_role(request->key)))
        return error_set(err, ERR_DENIED, "a key with the role %s may not do this; use another key",
                         json_text_at(request->key, "role"));
    if (text_starts(request->route->path, "/v1/identities/*") &&
        !key_opens(request->key, request->params[0]))
        return error_set(err, ERR_DENIED, "this key is not for that identity; use another key");
    return true;
}

/* Leaves `err` as it is unless it fails. */
static bool authenticate(struct request *request, struct error *err) {
    unsigned roles = request->route ? request->route->roles : 0;
    const char *text = routes_presented_key(request);
    json_t *signed_in = text || roles & NO_KEY ? NULL : sign_in_key(request);
    bool is_devtools = roles & DEVTOOLS_ORIGIN &&
                       text_equals(http_header(request, "origin"), "devtools://devtools");
    if (!signed_in && !is_devtools && !(roles & ANY_ORIGIN) && !check_origin(request, err))
        return false;
    if (roles & NO_KEY)
        return true;
    request->key = json_incref(text ? keys_find(request->owner, text) : signed_in);
    if (!request->key)
        return error_set(err, ERR_UNAUTHORIZED,
                         "%s; send one as %s. The first is admin.key in the server's data folder",
                         text ? "the API key is not valid" : "an API key is needed",
                         request->is_websocket || roles & KEY_IN_URL
                             ? "?apiKey=KEY"
                             : "\"Authorization: Bearer KEY\"");
    return true;
}

static bool on_head(struct request *request, struct error *err) {
    bool found = find_route(request, err);
    if (!authenticate(request, err))
        return config_refresh_defers(request, err);
    struct server *server = request->owner;
    return found && (request->route->roles & NO_KEY || check_access(request, err)) &&
           forwarding_consider(server->fleet, request, err) &&
           (request->divert || !request->route->prepare ||
            request->route->prepare(server, request, err));
}

/* Access is checked again, since the key may have been revoked while the body came. A request that
 * was deferred has no key until here. */
static bool handle(struct request *request, struct error *err) {
    struct server *server = request->owner;
    bool is_open = request->route->roles & NO_KEY, was_deferred = !is_open && !request->key;
    if ((was_deferred && !authenticate(request, err)) ||
        (!is_open && !check_access(request, err)) ||
        (was_deferred && !forwarding_consider(server->fleet, request, err)))
        return false;
    if (!request->divert)
        return request->route->handle(server, request, err);
    request->divert(request, bytes_span(&request->body));
    return true;
}

static void caught_up(void *request) {
    struct error err;
    if (!handle(request, &err))
        http_reply_error(request, &err);
}

static bool on_request(struct request *request, struct error *err) {
    return config_refresh_begin(request, caught_up) || handle(request, err);
}

const struct http_events *routes_events(void) {
    static const struct http_events events = {on_head, on_request};
    return &events;
}
