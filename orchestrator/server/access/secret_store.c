#include "orchestrator/server/access/secret_store.h"

#include "base/memory.h"
#include "base/redact.h"
#include "base/text.h"

#define FORMAT 1
#define HEAD (1 + crypto_aead_xchacha20poly1305_ietf_NPUBBYTES)
#define OVERHEAD (HEAD + crypto_aead_xchacha20poly1305_ietf_ABYTES)

json_t *secret_store_box(const struct server *server, const char *identity, const char *name,
                         struct span value) {
    AUTO_FREE char *scope = memory_format("secret %s %s", identity, name);
    AUTO_FREE unsigned char *box = memory_new(OVERHEAD + value.len);
    randombytes_buf(box, HEAD);
    box[0] = FORMAT;
    crypto_aead_xchacha20poly1305_ietf_encrypt(box + HEAD, NULL, (const unsigned char *)value.data,
                                               value.len, (unsigned char *)scope, strlen(scope),
                                               NULL, box + 1, server->data.storage_key);
    return json_base64(box, OVERHEAD + value.len);
}

static json_t *open_box(const struct server *server, const char *identity, const char *name,
                        const json_t *text) {
    AUTO_FREE char *scope = memory_format("secret %s %s", identity, name);
    AUTO_BYTES struct bytes box = {.limit = OVERHEAD + REDACT_MAX_SECRET};
    unsigned char plain[REDACT_MAX_SECRET];
    struct error err;
    if (!crypto_unbase64(json_span(text), &box, &err) || box.len < OVERHEAD ||
        box.data[0] != FORMAT ||
        crypto_aead_xchacha20poly1305_ietf_decrypt(
            plain, NULL, NULL, (unsigned char *)box.data + HEAD, box.len - HEAD,
            (unsigned char *)scope, strlen(scope), (unsigned char *)box.data + 1,
            server->data.storage_key) != 0)
        return NULL;
    json_t *value = json_stringn((char *)plain, box.len - OVERHEAD);
    sodium_memzero(plain, sizeof plain);
    return value;
}

bool secret_store_is_used(const json_t *policy, const char *name) {
    size_t index;
    json_t *proxy;
    json_array_foreach (json_at(policy, "egress.proxies"), index, proxy)
        if (text_equals(json_text_at(proxy, "passwordSecret"), name) ||
            text_equals(json_text_at(proxy, "usernameSecret"), name))
            return true;
    return json_object_get(json_object_get(policy, "secrets"), name) != NULL;
}

json_t *secret_store_open(const struct server *server, const json_t *policy, struct error *err) {
    const char *identity = json_text_at(policy, "name"), *name;
    json_auto_t *values = json_object();
    json_t *box;
    json_object_foreach (json_object_get(server->secrets, identity), name, box) {
        if (secret_store_is_used(policy, name) &&
            json_object_set_new(values, name, open_box(server, identity, name, box)) < 0) {
            error_set(err, ERR_CONFLICT, "the stored secret \"%s\" cannot be opened; set it again",
                      name);
            return NULL;
        }
    }
    return json_incref(values);
}
