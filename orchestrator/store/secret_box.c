#include "orchestrator/store/secret_box.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "identity/secrets/client_certificate.h"

#define FORMAT 1
#define HEAD (1 + crypto_aead_xchacha20poly1305_ietf_NPUBBYTES)
#define OVERHEAD (HEAD + crypto_aead_xchacha20poly1305_ietf_ABYTES)

json_t *secret_box_seal(const struct data_folder *data, const char *identity, const char *name,
                        struct span value) {
    AUTO_FREE char *scope = memory_format("secret %s %s", identity, name);
    AUTO_FREE unsigned char *box = memory_new(OVERHEAD + value.len);
    randombytes_buf(box, HEAD);
    box[0] = FORMAT;
    crypto_aead_xchacha20poly1305_ietf_encrypt(box + HEAD, NULL, (const unsigned char *)value.data,
                                               value.len, (unsigned char *)scope, strlen(scope),
                                               NULL, box + 1, data->storage_key);
    return json_base64(box, OVERHEAD + value.len);
}

json_t *secret_box_open(const struct data_folder *data, const char *identity, const char *name,
                        const json_t *box) {
    AUTO_FREE char *scope = memory_format("secret %s %s", identity, name);
    AUTO_BYTES struct bytes raw = {.limit = OVERHEAD + CLIENT_CERTIFICATE_LIMIT};
    unsigned char plain[CLIENT_CERTIFICATE_LIMIT];
    struct error err;
    if (!crypto_unbase64(json_span(box), &raw, &err) || raw.len < OVERHEAD || raw.data[0] != FORMAT)
        return NULL;
    const unsigned char *bytes = (const unsigned char *)raw.data;
    if (crypto_aead_xchacha20poly1305_ietf_decrypt(plain, NULL, NULL, bytes + HEAD, raw.len - HEAD,
                                                   (unsigned char *)scope, strlen(scope), bytes + 1,
                                                   data->storage_key) != 0)
        return NULL;
    json_t *value = json_stringn((char *)plain, raw.len - OVERHEAD);
    sodium_memzero(plain, sizeof plain);
    return value;
}
