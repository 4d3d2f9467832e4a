#include "orchestrator/server/access/sign_in.h"

#include "base/clock.h"
#include "base/memory.h"

struct sign_ins {
    uv_loop_t *loop;
    struct config_store *store;
    struct audit_log *audit;
    const struct data_folder *data;
    const struct keys *keys;
    char *cookie_name;
};

struct beginning {
    json_t *token;
    result_fn *on_token;
    void *user;
};

struct sign_ins *sign_ins_new(uv_loop_t *loop, struct config_store *store, struct audit_log *audit,
                              const struct data_folder *data, const struct keys *keys) {
    struct sign_ins *sign_ins = memory_new(sizeof *sign_ins);
    struct digest tag = mac_sign(&data->mac_key, "cookie name", SPAN(""));
    *sign_ins =
        (struct sign_ins){loop, store, audit, data, keys, memory_format("vitrine_%.8s", tag.hex)};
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

static char *write_token(const struct sign_ins *sign_ins, const struct sign_in *sign_in) {
    const struct principal *key = sign_in->principal;
    long long epoch = json_int_or(sign_ins->store->content, "signInEpoch", 0);
    AUTO_FREE char *purpose = epoch ? memory_format("sign in %lld", epoch) : memory_text("sign in");
    AUTO_FREE char *claim = memory_format("1:%s:%s:%lld:%s", key->name, sign_in->id,
                                          (long long)sign_in->until_ms, sign_in->origin_hash.hex);
    AUTO_FREE char *bound = memory_format("%s %s", claim, key->hash.hex);
    return memory_format("%s:%s", claim,
                         mac_sign(&sign_ins->data->mac_key, purpose, span_of(bound)).hex);
}

/* What the token claims, which is still to be checked against its MAC. */
static bool read_claim(const struct keys *keys, struct span rest, struct sign_in *out) {
    char name[TEXT_NAME_SIZE];
    if (!rest.len || !span_equals(span_cut(&rest, ':'), "1"))
        return false;
    if (!span_copy(span_cut(&rest, ':'), name, sizeof name))
        return false;
    if (!span_copy(span_cut(&rest, ':'), out->id, sizeof out->id))
        return false;
    if (!text_to_number(span_cut(&rest, ':'), 0, INT64_MAX / 16, &out->until_ms))
        return false;
    if (!span_copy(span_cut(&rest, ':'), out->origin_hash.hex, sizeof out->origin_hash.hex))
        return false;
    out->principal = keys_find_by_name(keys, name);
    return out->principal && out->principal->role;
}

bool sign_ins_open(const struct sign_ins *sign_ins, struct span token, struct sign_in *out) {
    if (!read_claim(sign_ins->keys, token, out))
        return false;
    AUTO_FREE char *given = memory_format("%.*s", (int)token.len, token.data);
    AUTO_FREE char *right = write_token(sign_ins, out);
    if (!crypto_text_equals(given, right) || out->until_ms <= clock_wall_ms())
        return false;
    return !config_is_signed_out(sign_ins->store->content, out->principal->name, out->id,
                                 out->until_ms);
}

void sign_ins_end(struct sign_ins *sign_ins, struct span token, done_fn *on_done, void *user) {
    struct sign_in sign_in;
    if (!sign_ins_open(sign_ins, token, &sign_in)) {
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

void sign_ins_begin(struct sign_ins *sign_ins, struct principal *asker, const char *origin,
                    struct span old_token, result_fn *on_token, void *user) {
    struct error err;
    if (!audit_write(sign_ins->audit, asker->name, "signIn", NULL, &err)) {
        callback_result(sign_ins->loop, on_token, user, NULL, &err);
        return;
    }
    struct sign_in sign_in = {.principal = asker,
                              .until_ms = clock_wall_ms() + (int64_t)SIGN_IN_SECONDS * 1000};
    crypto_random_hex(sign_in.id, sizeof sign_in.id - 1);
    if (origin)
        sign_in.origin_hash = crypto_digest(span_of(origin));
    AUTO_FREE char *token = write_token(sign_ins, &sign_in);
    struct beginning *beginning = memory_new(sizeof *beginning);
    *beginning = (struct beginning){json_string(token), on_token, user};
    sign_ins_end(sign_ins, old_token, on_old_ended, beginning);
}
