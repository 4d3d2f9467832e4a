#include "orchestrator/server/access/session_token.h"

#include "base/memory.h"

#define MAC_BYTES 20

char *session_token_make(const struct data_folder *data, const char *id) {
    unsigned char mac[MAC_BYTES];
    char hex[2 * MAC_BYTES + 1];
    crypto_generichash(mac, sizeof mac, (const unsigned char *)id, strlen(id), data->token_key,
                       sizeof data->token_key);
    return memory_format("%s-%s", id, sodium_bin2hex(hex, sizeof hex, mac, sizeof mac));
}

bool session_token_read(const struct data_folder *data, const char *token, char *id,
                        size_t id_size) {
    const char *dash = strrchr(token, '-');
    if (!dash || !span_copy((struct span){token, (size_t)(dash - token)}, id, id_size))
        return false;
    AUTO_FREE char *expected = session_token_make(data, id);
    return crypto_text_equals(expected, token);
}
