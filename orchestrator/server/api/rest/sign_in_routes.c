#include "orchestrator/server/api/rest/sign_in_routes.h"

#include "base/memory.h"
#include "orchestrator/server/api/reply.h"
#include "orchestrator/server/api/reply_now.h"
#include "orchestrator/server/api/sign_in_cookie.h"

struct sign_in_routes {
    struct sign_ins *sign_ins;
    struct single_sign_on *provider;
};

static struct sign_ins *sign_ins_of(const struct request *request) {
    return ((const struct sign_in_routes *)request->route_user)->sign_ins;
}

static struct span token_of(const struct request *request) {
    return sign_in_cookie_token(sign_ins_of(request), request, false);
}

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
        sign_ins_cookie_name(sign_ins_of(request)), token, seconds, is_secure ? "; Secure" : "");
    http_reply_json_with(request, 200, header, body);
}

static void on_signed_in(void *user, json_t *token, const struct error *failure) {
    struct request *request = user;
    AUTO_SIGN_IN struct sign_in begun = {0};
    struct error err;
    if (failure || !sign_ins_open(sign_ins_of(request), json_span(token), &begun, &err)) {
        http_reply_error(request, failure ?: &err);
        return;
    }
    struct digest header = sign_ins_proof(sign_ins_of(request), PROOF_IN_HEADER, json_span(token));
    struct digest link = sign_ins_proof(sign_ins_of(request), PROOF_IN_LINK, json_span(token));
    json_t *body = describe(begun.principal);
    json_put(body, "proofs", json_pack("{ss ss}", "header", header.hex, "link", link.hex));
    reply_with_cookie(request, json_string_value(token), SIGN_IN_SECONDS, body);
}

static bool sign_in(void *self, struct request *request, struct error *err) {
    (void)self;
    if (!http_header(request, "authorization")) /* or a cookie could renew itself for ever */
        return error_set(err, ERR_UNAUTHORIZED, "to sign in, send \"Authorization: Bearer KEY\"");
    sign_ins_begin(sign_ins_of(request), request->principal, http_header(request, "origin"),
                   token_of(request), on_signed_in, request);
    return true;
}

static bool show_sign_in(void *self, struct request *request, struct error *err) {
    (void)self;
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

static bool sign_out(void *self, struct request *request, struct error *err) {
    (void)self;
    (void)err;
    sign_ins_end(sign_ins_of(request), token_of(request), on_signed_out, request);
    return true;
}

static bool show_provider(void *user, struct request *request, struct error *err) {
    (void)err;
    const struct sign_in_routes *self = user;
    return reply_now(request,
                     json_pack("{sb}", "available", single_sign_on_is_set_up(self->provider)));
}

static bool go_to_provider(void *user, struct request *request, struct error *err) {
    const struct sign_in_routes *self = user;
    json_auto_t *body = http_read_json(request, NULL, err);
    return body && single_sign_on_begin(self->provider, body, reply_ok, request, err);
}

static void on_person_known(void *request, json_t *person, const struct error *failure) {
    if (failure)
        http_reply_error(request, failure);
    else
        sign_ins_begin_person(sign_ins_of(request), person, http_header(request, "origin"),
                              token_of(request), on_signed_in, request);
}

static bool return_from_provider(void *user, struct request *request, struct error *err) {
    const struct sign_in_routes *self = user;
    json_auto_t *body = http_read_json(request, NULL, err);
    return body && single_sign_on_finish(self->provider, body, on_person_known, request, err);
}

/* The route that sets the cookie lies directly below /v1, since that decides the cookie's path. */
#define OPEN (ROUTE_NO_KEY | ROUTE_ANY_ORIGIN)
static const struct route routes[] = {
    {"POST", "/v1/sign-in", EVERYONE, sign_in, .flags = ROUTE_ANY_ORIGIN},
    {"GET", "/v1/sign-in", EVERYONE, .handle = show_sign_in},
    {"DELETE", "/v1/sign-in", EVERYONE, .handle = sign_out},
    {"GET", "/v1/oidc", 0, show_provider, .flags = OPEN},
    {"POST", "/v1/oidc", 0, go_to_provider, .flags = OPEN},
    {"POST", "/v1/oidc-sign-in", 0, return_from_provider, .flags = OPEN},
    {0},
};

void sign_in_routes_add(struct router *router, struct sign_ins *sign_ins,
                        struct single_sign_on *provider) {
    struct sign_in_routes *self = memory_new(sizeof *self);
    *self = (struct sign_in_routes){sign_ins, provider};
    router_add(router, routes, self);
}
