#include "orchestrator/server/access/sign_in.h"

#include "base/clock.h"
#include "base/memory.h"
#include "orchestrator/data/oidc_settings.h"

#define PERSON_LIMIT 2400 /* in bytes, so that the token fits into a cookie */

struct sign_ins {
    uv_loop_t *loop;
    struct config_store *store;
    struct audit_log *audit;
    const struct data_folder *data;
    const struct keys *keys;
    const json_t *oidc;
    char *cookie_name;
};

struct beginning {
    json_t *token;
    result_fn *on_token;
    void *user;
};

struct sign_ins *sign_ins_new(uv_loop_t *loop, struct config_store *store, struct audit_log *audit,
                              const struct data_folder *data, const struct keys *keys,
                              const json_t *oidc) {
    struct sign_ins *sign_ins = memory_new(sizeof *sign_ins);
    struct digest tag = mac_sign(&data->mac_key, "cookie name", SPAN(""));
    *sign_ins = (struct sign_ins){
        loop, store, audit, data, keys, oidc, memory_format("vitrine_%.8s", tag.hex)};
    return sign_ins;
}

const char *sign_ins_cookie_name(const struct sign_ins *sign_ins) {
    return sign_ins->cookie_name;
}

struct digest sign_ins_proof(const struct sign_ins *sign_ins, enum proof_use use,
                             struct span token) {
    AUTO_FREE char *claim = memory_format(
        "sign-in %s %.*s", use == PROOF_IN_LINK ? "link" : "header", (int)token.len, token.data);
    unsigned char mac[crypto_generichash_BYTES];
    struct digest proof;
    crypto_generichash(mac, sizeof mac, (const unsigned char *)claim, strlen(claim),
                       sign_ins->data->token_key, sizeof sign_ins->data->token_key);
    sodium_bin2hex(proof.hex, sizeof proof.hex, mac, sizeof mac);
    return proof;
}

void sign_in_clear(struct sign_in *sign_in) {
    principal_unref(sign_in->principal);
}

/* `binding` is the hash of the key or of the provider. */
static struct digest sign_claim(const struct sign_ins *sign_ins, struct span claim,
                                const char *binding) {
    long long epoch = json_int_or(sign_ins->store->content, "signInEpoch", 0);
    AUTO_FREE char *purpose = epoch ? memory_format("sign in %lld", epoch) : memory_text("sign in");
    AUTO_FREE char *bound = memory_format("%.*s %s", (int)claim.len, claim.data, binding);
    return mac_sign(&sign_ins->data->mac_key, purpose, span_of(bound));
}

static struct digest provider_hash(const struct sign_ins *sign_ins) {
    AUTO_FREE char *both = memory_format("%s %s", json_text_or(sign_ins->oidc, "issuer", ""),
                                         json_text_or(sign_ins->oidc, "clientId", ""));
    return crypto_digest(span_of(both));
}

static struct principal *find_key(const struct sign_ins *sign_ins, struct span written,
                                  struct error *err) {
    char name[TEXT_NAME_SIZE];
    span_copy(written, name, sizeof name);
    error_set(err, ERR_UNAUTHORIZED, "the key that you signed in with has been revoked");
    return principal_ref(keys_find_by_name(sign_ins->keys, name));
}

static struct principal *find_person(const struct sign_ins *sign_ins, struct span written,
                                     struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = 2 * PERSON_LIMIT};
    json_auto_t *person =
        crypto_unbase64(written, &text, err) ? json_loadb(text.data, text.len, 0, NULL) : NULL;
    json_auto_t *grant = oidc_settings_grant(sign_ins->oidc, json_at(person, "groups"));
    error_set(err, ERR_UNAUTHORIZED, "your groups no longer have a role here");
    if (!grant)
        return NULL;
    return principal_new(json_text_or(person, "name", ""), json_text_at(grant, "role"),
                         json_at(grant, "identities"), provider_hash(sign_ins).hex, NULL);
}

bool sign_ins_open(const struct sign_ins *sign_ins, struct span token, struct sign_in *out,
                   struct error *err) {
    struct span rest = token;
    struct error unknown;
    bool is_person = span_equals(span_cut(&rest, ':'), "2");
    struct span who = span_cut(&rest, ':');
    struct digest mac;
    bool is_whole =
        span_copy(span_cut(&rest, ':'), out->id, sizeof out->id) &&
        text_to_number(span_cut(&rest, ':'), 0, INT64_MAX / 16, &out->until_ms) &&
        span_copy(span_cut(&rest, ':'), out->origin_hash.hex, sizeof out->origin_hash.hex) &&
        rest.data && span_copy(rest, mac.hex, sizeof mac.hex);
    if (!is_whole)
        return error_set(err, ERR_UNAUTHORIZED, "the sign-in has ended");
    out->principal = (is_person ? find_person : find_key)(sign_ins, who, &unknown);
    if (!out->principal)
        return error_set(err, ERR_UNAUTHORIZED, "%s", unknown.message);
    struct span claim = {token.data, token.len - rest.len - 1};
    if (!crypto_text_equals(mac.hex, sign_claim(sign_ins, claim, out->principal->hash.hex).hex) ||
        config_is_signed_out(sign_ins->store->content, out->principal->name, out->id,
                             out->until_ms))
        return error_set(err, ERR_UNAUTHORIZED, "the sign-in has ended");
    return out->until_ms > clock_wall_ms() ||
           error_set(err, ERR_UNAUTHORIZED, "the sign-in has ended after its %d hours",
                     SIGN_IN_SECONDS / 3600);
}

void sign_ins_end(struct sign_ins *sign_ins, struct span token, done_fn *on_done, void *user) {
    AUTO_SIGN_IN struct sign_in sign_in = {0};
    struct error ended;
    if (!token.len || !sign_ins_open(sign_ins, token, &sign_in, &ended)) {
        callback_done(sign_ins->loop, on_done, user, NULL);
        return;
    }
    json_auto_t *until = json_integer(sign_in.until_ms);
    const char *key = sign_in.principal->name;
    struct config_change change = {.by = key, .key = key, .name = sign_in.id, .value = until};
    sign_ins->store->ops->edit(sign_ins->store, config_sign_out, &change,
                               &(struct config_request){.on_done = on_done, .user = user});
}

static void on_old_ended(void *user, const struct error *failure) {
    AUTO_FREE struct beginning *beginning = user;
    json_auto_t *token = beginning->token;
    beginning->on_token(beginning->user, failure ? NULL : token, failure);
}

/* `who` is the token's first two parts. */
static void begin(struct sign_ins *sign_ins, const char *who, const char *binding,
                  const char *origin, struct span old_token, struct beginning wanted) {
    char id[sizeof((struct sign_in *)NULL)->id];
    crypto_random_hex(id, sizeof id - 1);
    AUTO_FREE char *claim = memory_format("%s:%s:%lld:%s", who, id,
                                          (long long)clock_wall_ms() + SIGN_IN_SECONDS * 1000LL,
                                          origin ? crypto_digest(span_of(origin)).hex : "");
    struct beginning *beginning = memory_new(sizeof *beginning);
    *beginning = wanted;
    beginning->token =
        json_sprintf("%s:%s", claim, sign_claim(sign_ins, span_of(claim), binding).hex);
    sign_ins_end(sign_ins, old_token, on_old_ended, beginning);
}

void sign_ins_begin(struct sign_ins *sign_ins, struct principal *asker, const char *origin,
                    struct span old_token, result_fn *on_token, void *user) {
    AUTO_FREE char *who = memory_format("1:%s", asker->name);
    struct error err;
    if (audit_write(sign_ins->audit, asker->name, "signIn", NULL, &err))
        begin(sign_ins, who, asker->hash.hex, origin, old_token,
              (struct beginning){NULL, on_token, user});
    else
        callback_result(sign_ins->loop, on_token, user, NULL, &err);
}

void sign_ins_begin_person(struct sign_ins *sign_ins, const json_t *person, const char *origin,
                           struct span old_token, result_fn *on_token, void *user) {
    json_auto_t *kept =
        json_pack("{sO sO}", "name", json_at(person, "name"), "groups", json_at(person, "groups"));
    json_auto_t *fields = json_pack("{sO sO sO sO}", "issuer", json_at(sign_ins->oidc, "issuer"),
                                    "subject", json_at(person, "subject"), "role",
                                    json_at(person, "role"), "groups", json_at(person, "groups"));
    AUTO_FREE char *text = json_compact(kept);
    AUTO_FREE char *encoded = crypto_base64(text, strlen(text));
    AUTO_FREE char *who = memory_format("2:%s", encoded);
    struct error err = {
        ERR_DENIED, "you are in too many of the groups of oidc.groups; an admin can merge some"};
    if (strlen(text) <= PERSON_LIMIT && audit_write(sign_ins->audit, json_text_at(person, "name"),
                                                    "signIn", take_json(&fields), &err))
        begin(sign_ins, who, provider_hash(sign_ins).hex, origin, old_token,
              (struct beginning){NULL, on_token, user});
    else
        callback_result(sign_ins->loop, on_token, user, NULL, &err);
}
