#include "orchestrator/oidc/provider.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "base/memory.h"
#include "base/os/http_call.h"
#include "base/url.h"
#include "base/version.h"
#include "orchestrator/data/oidc_settings.h"
#include "orchestrator/oidc/id_token.h"

#define TIMEOUT_SECONDS 10L

/* `authorization` is a whole header, or NULL. */
static json_t *ask(json_t *url, const char *authorization, struct span form, struct error *err) {
    AUTO_BYTES struct bytes answer = {.limit = MIB};
    const char *headers[] = {"Accept: application/json", authorization};
    struct http_call call = {json_string_value(url),
                             {headers, authorization ? 2 : 1},
                             "Vitrine/" VITRINE_VERSION,
                             form,
                             TIMEOUT_SECONDS,
                             .answer = &answer};
    long status = 0;
    if (!oidc_settings_check_url(url, err) || !http_call(&call, &status, err)) {
        error_prefix(err, "%.200s", call.url ?: "an endpoint");
        return NULL;
    }
    json_auto_t *body = json_loadb(answer.data, answer.len, 0, NULL);
    if (status == 200 && json_is_object(body))
        return take_json(&body);
    error_set(err, status == 400 ? ERR_UNAUTHORIZED : ERR_UNAVAILABLE,
              "%.200s answered %ld (%.200s); try again, or check the setting oidc", call.url,
              status,
              json_text_or(body, "error_description", json_text_or(body, "error", "no JSON")));
    return NULL;
}

static json_t *discover(const json_t *oidc, struct error *err) {
    const char *issuer = json_text_at(oidc, "issuer");
    json_auto_t *url = json_sprintf("%s%s.well-known/openid-configuration", issuer,
                                    text_ends(issuer, "/") ? "" : "/");
    json_auto_t *about = ask(url, NULL, (struct span){0}, err);
    if (!about || text_equals(json_text_at(about, "issuer"), issuer))
        return take_json(&about);
    error_set(err, ERR_UNAVAILABLE, "it calls itself %.200s; set oidc.issuer to exactly that",
              json_text_or(about, "issuer", "nothing"));
    return NULL;
}

/* Takes `fields`. */
static bool add_form(struct bytes *out, json_t *fields, struct error *err) {
    json_auto_t *owned = fields;
    const char *name, *separator = "";
    json_t *value;
    json_object_foreach (owned, name, value) {
        if (!bytes_format(out, err, "%s%s=", separator, name) ||
            !url_encode(json_span(value), out, err))
            return false;
        separator = "&";
    }
    return true;
}

json_t *provider_begin(const json_t *oidc, const json_t *flow, struct error *err) {
    json_auto_t *about = discover(oidc, err);
    json_t *endpoint = json_at(about, "authorization_endpoint");
    if (!about || !oidc_settings_check_url(endpoint, err))
        return NULL;
    struct span verifier = json_span(json_at(flow, "verifier"));
    unsigned char hash[crypto_hash_sha256_BYTES];
    char challenge[2 * sizeof hash];
    crypto_hash_sha256(hash, (const unsigned char *)verifier.data, verifier.len);
    sodium_bin2base64(challenge, sizeof challenge, hash, sizeof hash,
                      sodium_base64_VARIANT_URLSAFE_NO_PADDING);
    AUTO_BYTES struct bytes query = {.limit = 32 * KIB};
    if (!add_form(&query,
                  json_pack("{ss sO sO sO sO sO ss ss}", "response_type", "code", "client_id",
                            json_at(oidc, "clientId"), "scope", json_at(oidc, "scope"),
                            "redirect_uri", json_at(flow, "redirectUri"), "state",
                            json_at(flow, "state"), "nonce", json_at(flow, "nonce"),
                            "code_challenge", challenge, "code_challenge_method", "S256"),
                  err))
        return NULL;
    const char *address = json_string_value(endpoint);
    return json_pack("{so}", "url",
                     json_sprintf("%s%c%s", address, strchr(address, '?') ? '&' : '?', query.data));
}

static char *basic_header(const json_t *oidc) {
    AUTO_BYTES struct bytes both = {.limit = 8 * KIB};
    struct error fits;
    url_encode(json_span(json_at(oidc, "clientId")), &both, &fits);
    bytes_add(&both, SPAN(":"), &fits);
    url_encode(json_span(json_at(oidc, "clientSecret")), &both, &fits);
    AUTO_FREE char *encoded = crypto_base64(both.data, both.len);
    return memory_format("Authorization: Basic %s", encoded);
}

static json_t *redeem(const json_t *oidc, const json_t *about, const json_t *flow,
                      struct error *err) {
    AUTO_BYTES struct bytes form = {.limit = 64 * KIB};
    AUTO_FREE char *header = json_at(oidc, "clientSecret") ? basic_header(oidc) : NULL;
    if (!add_form(&form,
                  json_pack("{ss sO sO sO sO*}", "grant_type", "authorization_code", "code",
                            json_at(flow, "code"), "redirect_uri", json_at(flow, "redirectUri"),
                            "code_verifier", json_at(flow, "verifier"), "client_id",
                            header ? NULL : json_at(oidc, "clientId")),
                  err))
        return NULL;
    return ask(json_at(about, "token_endpoint"), header, bytes_span(&form), err);
}

/* A claim's name may have dots of its own, as a URL has, or be a path such as realm_access.roles.
 */
static json_t *claim(const json_t *claims, const json_t *oidc, const char *setting) {
    const char *name = json_text_at(oidc, setting);
    return json_object_get(claims, name) ?: json_at(claims, name);
}

/* Some providers leave the name and the groups out of the token. */
static bool add_user_info(json_t *claims, const json_t *oidc, const json_t *about,
                          const json_t *tokens, struct error *err) {
    const char *token = json_text_or(tokens, "access_token", "");
    json_t *endpoint = json_at(about, "userinfo_endpoint");
    if (!endpoint || (claim(claims, oidc, "nameClaim") && claim(claims, oidc, "groupsClaim")))
        return true;
    AUTO_FREE char *header =
        memory_format("Authorization: Bearer %.*s", (int)strcspn(token, "\r\n"), token);
    json_auto_t *info = ask(endpoint, header, (struct span){0}, err);
    if (info && !json_equal(json_at(info, "sub"), json_at(claims, "sub")))
        return error_set(err, ERR_UNAUTHORIZED,
                         "its user information is about another person than its token");
    return info && json_object_update_missing(claims, info) == 0;
}

static json_t *describe_person(const json_t *claims, const json_t *oidc, struct error *err) {
    json_t *name = claim(claims, oidc, "nameClaim"), *groups = claim(claims, oidc, "groupsClaim");
    const json_t *verified = json_at(claims, "email_verified");
    bool is_unverified =
        json_is_false(verified) || text_equals(json_string_value(verified), "false");
    if (!json_is_string(name))
        error_set(err, ERR_DENIED,
                  "it did not give the claim \"%s\"; check oidc.scope and oidc.nameClaim",
                  json_text_at(oidc, "nameClaim"));
    else if (is_unverified && json_equal(name, json_at(claims, "email")))
        error_set(
            err, ERR_DENIED,
            "it has not verified this email address, so the address could be another person's");
    else
        return json_pack("{sO sO so}", "name", name, "subject", json_at(claims, "sub"), "groups",
                         json_is_array(groups) ? json_incref(groups) : json_pack("[O*]", groups));
    return NULL;
}

json_t *provider_finish(const json_t *oidc, const json_t *flow, struct error *err) {
    json_auto_t *about = discover(oidc, err);
    json_auto_t *tokens = about ? redeem(oidc, about, flow, err) : NULL;
    json_auto_t *keys =
        tokens ? ask(json_at(about, "jwks_uri"), NULL, (struct span){0}, err) : NULL;
    if (!keys)
        return NULL;
    struct id_token_demands demands = {keys, json_text_at(oidc, "issuer"),
                                       json_text_at(oidc, "clientId"), json_text_at(flow, "nonce"),
                                       clock_wall_ms() / 1000};
    json_auto_t *claims = id_token_read(json_span(json_at(tokens, "id_token")), &demands, err);
    if (!claims || !add_user_info(claims, oidc, about, tokens, err))
        return NULL;
    return describe_person(claims, oidc, err);
}
