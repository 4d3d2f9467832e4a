#include "orchestrator/server/access/sign_in_cookie.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/fleet/config/config_sync.h"
#include "orchestrator/server/access/keys.h"

#define ID_DIGITS 32

char *cookie_fleet_name(const struct fleet *fleet) {
    return memory_format("vitrine_%.8s", fleet_mac(fleet, "cookie name", SPAN("")).hex);
}

static char *write_token(const struct fleet *fleet, const json_t *key, const char *id,
                         int64_t until_ms, const char *origin_hash) {
    AUTO_FREE char *claim =
        memory_format("1:%s:%s:%lld:%s", key_name(key), id, (long long)until_ms, origin_hash);
    AUTO_FREE char *bound = memory_format("%s %s", claim, json_text_or(key, "hash", ""));
    return memory_format("%s:%s", claim, fleet_mac(fleet, "sign in", span_of(bound)).hex);
}

char *cookie_issue(const struct fleet *fleet, const json_t *key, const char *origin_hash,
                   int64_t until_ms) {
    char id[ID_DIGITS + 1];
    crypto_random_hex(id, ID_DIGITS);
    return write_token(fleet, key, id, until_ms, origin_hash);
}

static json_t *key_named(const struct server *server, struct span name) {
    const char *hash;
    json_t *key;
    json_object_foreach (server->keys, hash, key)
        if (span_equals(name, key_name(key)))
            return key;
    return NULL;
}

json_t *cookie_open(const struct fleet *fleet, struct span token) {
    char id[ID_DIGITS + 1];
    struct digest origin;
    int64_t until_ms = 0;
    struct span rest = token;
    json_t *key = token.len && span_equals(span_cut(&rest, ':'), "1")
                      ? key_named(fleet->server, span_cut(&rest, ':'))
                      : NULL;
    if (!key || !span_copy(span_cut(&rest, ':'), id, sizeof id) ||
        !text_to_number(span_cut(&rest, ':'), 0, INT64_MAX / 16, &until_ms) ||
        !span_copy(span_cut(&rest, ':'), origin.hex, sizeof origin.hex))
        return NULL;
    AUTO_FREE char *given = memory_format("%.*s", (int)token.len, token.data);
    AUTO_FREE char *right = write_token(fleet, key, id, until_ms, origin.hex);
    const json_t *ended =
        json_object_get(json_at(config_sync_content(fleet), "signOuts"), key_name(key));
    if (!crypto_text_equals(given, right) || until_ms <= json_int_or(ended, "floorMs", 0) ||
        json_object_get(json_at(ended, "ids"), id))
        return NULL;
    return json_pack("{sO ss sI ss}", "key", key, "originHash", origin.hex, "untilMs",
                     (json_int_t)until_ms, "id", id);
}

void cookie_end(struct fleet *fleet, const json_t *sign_in,
                void (*on_done)(void *user, const struct error *failure), void *user) {
    const char *name = key_name(json_at(sign_in, "key"));
    if (config_sync_changes_waiting(fleet) >= COOKIE_MAX_SIGN_OUTS)
        on_done(user, &(struct error){ERR_LIMIT, "other changes wait for the fleet's bucket, so "
                                                 "the sign-in has not ended; try again"});
    else
        config_sync_change(fleet, shared_sign_out,
                           json_pack("{ss ss sO sO}", "by", name, "key", name, "id",
                                     json_at(sign_in, "id"), "untilMs",
                                     json_at(sign_in, "untilMs")),
                           on_done, user);
}
