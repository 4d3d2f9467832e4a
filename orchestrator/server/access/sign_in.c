#include "orchestrator/server/access/sign_in.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/server/access/sign_in_cookie.h"
#include "orchestrator/server/api/route.h"

#define TOKEN_DIGITS 48

/* With the port in its name, two servers on one host do not sign each other's users out. */
static char *cookie_name(const struct server *server) {
    return server->fleet ? cookie_fleet_name(server->fleet)
                         : memory_format("vitrine_%d", server->port);
}

/* The nodes of a fleet share this key. */
static struct digest proof_of(const struct server *server, const char *purpose, struct span token) {
    AUTO_FREE char *claim = memory_format("sign-in %s %.*s", purpose, (int)token.len, token.data);
    unsigned char mac[crypto_generichash_BYTES];
    struct digest proof;
    crypto_generichash(mac, sizeof mac, (const unsigned char *)claim, strlen(claim),
                       server->data.token_key, sizeof server->data.token_key);
    sodium_bin2hex(proof.hex, sizeof proof.hex, mac, sizeof mac);
    return proof;
}

static bool is_proven(const struct request *request, struct span token) {
    const char *header = http_header(request, "x-vitrine-proof");
    const char *link = request->route && request->route->roles & CONSOLE_LINK
                           ? http_query(request, "proof")
                           : NULL;
    return (header || link) &&
           crypto_text_equals(header ?: link,
                              proof_of(request->owner, header ? "header" : "link", token).hex);
}

/* Another port can also add a cookie of this name, which then has no proof. */
static struct span token_of(const struct request *request) {
    AUTO_FREE char *name = cookie_name(request->owner);
    for (struct span rest = span_of(http_header(request, "cookie")); rest.data;) {
        struct span value = span_trim(span_cut(&rest, ';'));
        if (span_equals(span_cut(&value, '='), name) && value.len && is_proven(request, value))
            return value;
    }
    return SPAN("");
}

static struct digest origin_hash(const struct request *request) {
    const char *origin = http_header(request, "origin");
    return origin ? crypto_digest(span_of(origin)) : (struct digest){""};
}

/* SameSite does not tell one port of a host from another. Browsers leave Origin out only of a GET
 * whose answer the page cannot read unless it is our own. */
static bool from_console(const struct request *request, const json_t *sign_in) {
    static const char *const own[] = {"same-origin", "none", NULL}, *const reading[] = {
                                                                        "GET", "HEAD", NULL};
    if (http_header(request, "origin"))
        return text_equals(origin_hash(request).hex, json_text_at(sign_in, "originHash"));
    return text_listed(request->method, reading) && !request->is_websocket &&
           text_listed(json_text_or(request->headers, "sec-fetch-site", "none"), own);
}

static bool has_lapsed(const json_t *sign_in) {
    return json_int_or(sign_in, "untilMs", 0) <= clock_wall_ms() ||
           !key_role(json_at(sign_in, "key"));
}

static json_t *find(const struct request *request) {
    const struct server *server = request->owner;
    struct span token = token_of(request);
    json_auto_t *sign_in =
        server->fleet ? cookie_open(server->fleet, token)
                      : json_incref(json_object_get(server->sign_ins, crypto_digest(token).hex));
    return has_lapsed(sign_in) ? NULL : json_incref(sign_in);
}

json_t *sign_in_key(const struct request *request) {
    json_auto_t *sign_in = find(request);
    return from_console(request, sign_in) ? json_at(sign_in, "key") : NULL;
}

/* Past the limit, the key's oldest sign-in ends. */
static void make_room(json_t *sign_ins, const json_t *key) {
    const char *hash, *oldest = NULL;
    json_t *sign_in;
    void *next;
    size_t count = 0;
    json_object_foreach_safe (sign_ins, next, hash, sign_in) {
        if (has_lapsed(sign_in))
            json_object_del(sign_ins, hash);
        else if (json_at(sign_in, "key") == key && !count++)
            oldest = hash;
    }
    if (count >= SIGN_INS_PER_KEY)
        json_object_del(sign_ins, oldest);
}

static json_t *describe(const json_t *key) {
    return json_pack("{sO sO sO}", "name", json_at(key, "name"), "role", json_at(key, "role"),
                     "identities", json_at(key, "identities"));
}

/* Without a Path, the cookie covers the folder of this route, also below a proxy's prefix. */
static void reply_with_cookie(struct request *request, const char *token, int seconds) {
    AUTO_FREE char *name = cookie_name(request->owner);
    AUTO_FREE char *header = memory_format(
        "Set-Cookie: %s=%s; Max-Age=%d; HttpOnly; SameSite=Strict%s\r\n", name, token, seconds,
        text_starts(http_header(request, "origin"), "https:") ? "; Secure" : "");
    json_t *body = describe(request->key);
    if (*token)
        json_put(body, "proofs",
                 json_pack("{ss ss}", "header",
                           proof_of(request->owner, "header", span_of(token)).hex, "link",
                           proof_of(request->owner, "link", span_of(token)).hex));
    http_reply_json_with(request, 200, header, body);
}

/* Ends the sign-in that the request's cookie stands for, if there is one. */
static void end_sign_in(struct request *request,
                        void (*on_done)(void *request, const struct error *failure)) {
    struct server *server = request->owner;
    json_auto_t *sign_in = find(request);
    if (server->fleet && sign_in) {
        cookie_end(server->fleet, sign_in, on_done, request);
        return;
    }
    json_object_del(server->sign_ins, crypto_digest(token_of(request)).hex);
    on_done(request, NULL);
}

static char *keep_new_token(const struct request *request, int64_t until_ms) {
    const struct server *server = request->owner;
    char *token = memory_new(TOKEN_DIGITS + 1);
    crypto_random_hex(token, TOKEN_DIGITS);
    make_room(server->sign_ins, request->key);
    json_object_set_new(server->sign_ins, crypto_digest(span_of(token)).hex,
                        json_pack("{sO ss sI}", "key", request->key, "originHash",
                                  origin_hash(request).hex, "untilMs", (json_int_t)until_ms));
    return token;
}

static void begin_sign_in(void *user, const struct error *failure) {
    struct request *request = user;
    const struct fleet *fleet = ((struct server *)request->owner)->fleet;
    int64_t until_ms = clock_wall_ms() + (int64_t)SIGN_IN_SECONDS * 1000;
    if (failure) {
        http_reply_error(request, failure);
        return;
    }
    AUTO_FREE char *token =
        fleet ? cookie_issue(fleet, request->key, origin_hash(request).hex, until_ms)
              : keep_new_token(request, until_ms);
    reply_with_cookie(request, token, SIGN_IN_SECONDS);
}

bool api_sign_in(struct server *server, struct request *request, struct error *err) {
    if (!http_header(request, "authorization")) /* or a cookie could renew itself for ever */
        return error_set(err, ERR_UNAUTHORIZED, "to sign in, send \"Authorization: Bearer KEY\"");
    if (!audit_write(server, key_name(request->key), "signIn", NULL, err))
        return false;
    end_sign_in(request, begin_sign_in);
    return true;
}

bool api_signed_in(struct server *server, struct request *request, struct error *err) {
    (void)server;
    (void)err;
    http_reply_json(request, 200, describe(request->key));
    return true;
}

static void signed_out(void *request, const struct error *failure) {
    if (failure)
        http_reply_error(request, failure);
    else
        reply_with_cookie(request, "", 0);
}

bool api_sign_out(struct server *server, struct request *request, struct error *err) {
    (void)server;
    (void)err;
    end_sign_in(request, signed_out);
    return true;
}
