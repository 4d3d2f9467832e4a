#include "orchestrator/oidc/id_token.h"

#include "base/text.h"

#include <jose/jose.h>

#define CLOCK_SKEW_SECONDS 60

static json_t *take_part(struct span *rest) {
    struct span part = span_cut(rest, '.');
    return json_clean_span(part, part.len);
}

/* Only algorithms with a public key count, so that nothing that we know could have signed it. */
static bool check_signature(const json_t *jws, const json_t *keys, struct error *err) {
    json_auto_t *header = jose_b64_dec_load(json_at(jws, "protected"));
    const char *algorithm = json_text_or(header, "alg", "");
    if (!text_has_word("RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512", algorithm) ||
        json_at(header, "crit"))
        return error_set(err, ERR_UNAUTHORIZED,
                         "its token is signed in a way that Vitrine does not accept; have it use "
                         "RS256 or ES256");
    size_t index;
    json_t *key;
    json_array_foreach (json_at(keys, "keys"), index, key) {
        bool is_named =
            !json_at(header, "kid") || json_equal(json_at(header, "kid"), json_at(key, "kid"));
        if (is_named && jose_jws_ver(NULL, jws, NULL, key, false))
            return true;
    }
    return error_set(err, ERR_UNAUTHORIZED, "its token is not signed by any key that it publishes");
}

static bool is_for(const json_t *claims, const char *client_id) {
    const json_t *audience = json_at(claims, "aud");
    const char *party = json_text_at(claims, "azp");
    if (party ? !text_equals(party, client_id) : json_array_size(audience) > 1)
        return false;
    return json_lists(audience, client_id) || text_equals(json_string_value(audience), client_id);
}

static bool check_claims(const json_t *claims, const struct id_token_demands *demands,
                         struct error *err) {
    double now = (double)demands->now_seconds;
    if (!text_equals(json_text_at(claims, "iss"), demands->issuer))
        return error_set(err, ERR_UNAUTHORIZED,
                         "its token names another issuer; check oidc.issuer");
    if (!is_for(claims, demands->client_id))
        return error_set(err, ERR_UNAUTHORIZED,
                         "its token is meant for another audience; check oidc.clientId");
    if (json_number_value(json_at(claims, "exp")) < now - CLOCK_SKEW_SECONDS ||
        json_number_value(json_at(claims, "nbf")) > now + CLOCK_SKEW_SECONDS)
        return error_set(err, ERR_UNAUTHORIZED,
                         "its token has expired or is not valid yet; check both machines' clocks");
    if (!text_equals(json_text_at(claims, "nonce"), demands->nonce) || !json_text_at(claims, "sub"))
        return error_set(err, ERR_UNAUTHORIZED,
                         "its token does not belong to this sign-in; begin again");
    return true;
}

json_t *id_token_read(struct span token, const struct id_token_demands *demands,
                      struct error *err) {
    static const char *const parts[] = {"protected", "payload", "signature"};
    json_auto_t *jws = json_object();
    for (size_t i = 0; i < 3 && token.data; i++)
        json_put(jws, parts[i], take_part(&token));
    if (token.data || json_object_size(jws) != 3) {
        error_set(err, ERR_UNAUTHORIZED,
                  "it gave no signed ID token; put openid into oidc.scope, and switch the "
                  "encryption of tokens off");
        return NULL;
    }
    if (!check_signature(jws, demands->keys, err))
        return NULL;
    json_auto_t *claims = jose_b64_dec_load(json_at(jws, "payload"));
    return check_claims(claims, demands, err) ? take_json(&claims) : NULL;
}
