#include "orchestrator/server/api/rest/sign_in_routes.h"

#include "base/memory.h"
#include "orchestrator/server/api/reply_now.h"
#include "orchestrator/server/api/sign_in_cookie.h"

static json_t *describe(const struct principal *key) {
    return json_pack("{ss ss sO}", "name", key->name, "role", key->role_name, "identities",
                     key->identities);
}

/* Takes `body`. Without a Path, the cookie covers the folder of this route, also below a proxy's
 * prefix. */
static void reply_with_cookie(struct request *request, const char *token, int seconds,
                              json_t *body) {
    bool is_secure = text_starts(http_header(request, "origin"), "https:");
    AUTO_FREE char *header = memory_format(
        "Set-Cookie: %s=%s; Max-Age=%d; HttpOnly; SameSite=Strict%s\r\n",
        sign_ins_cookie_name(request->route_user), token, seconds, is_secure ? "; Secure" : "");
    http_reply_json_with(request, 200, header, body);
}

static void on_signed_in(void *user, json_t *token, const struct error *failure) {
    struct request *request = user;
    if (failure) {
        http_reply_error(request, failure);
        return;
    }
    struct digest header = sign_ins_proof(request->route_user, PROOF_IN_HEADER, json_span(token));
    struct digest link = sign_ins_proof(request->route_user, PROOF_IN_LINK, json_span(token));
    json_t *body = describe(request->principal);
    json_put(body, "proofs", json_pack("{ss ss}", "header", header.hex, "link", link.hex));
    reply_with_cookie(request, json_string_value(token), SIGN_IN_SECONDS, body);
}

static bool sign_in(void *sign_ins, struct request *request, struct error *err) {
    if (!http_header(request, "authorization")) /* or a cookie could renew itself for ever */
        return error_set(err, ERR_UNAUTHORIZED, "to sign in, send \"Authorization: Bearer KEY\"");
    sign_ins_begin(sign_ins, request->principal, http_header(request, "origin"),
                   sign_in_cookie_token(sign_ins, request, false), on_signed_in, request);
    return true;
}

static bool show_sign_in(void *sign_ins, struct request *request, struct error *err) {
    (void)sign_ins;
    (void)err;
    return reply_now(request, describe(request->principal));
}

static void on_signed_out(void *user, const struct error *failure) {
    struct request *request = user;
    if (failure)
        http_reply_error(request, failure);
    else
        reply_with_cookie(request, "", 0, describe(request->principal));
}

static bool sign_out(void *sign_ins, struct request *request, struct error *err) {
    (void)err;
    sign_ins_end(sign_ins, sign_in_cookie_token(sign_ins, request, false), on_signed_out, request);
    return true;
}

static const struct route routes[] = {
    {"POST", "/v1/sign-in", EVERYONE, sign_in, .flags = ROUTE_ANY_ORIGIN},
    {"GET", "/v1/sign-in", EVERYONE, .handle = show_sign_in},
    {"DELETE", "/v1/sign-in", EVERYONE, .handle = sign_out},
    {0},
};

void sign_in_routes_add(struct router *router, struct sign_ins *sign_ins) {
    router_add(router, routes, sign_ins);
}
