#include "identity/gate/socks.h"

#include <arpa/inet.h>

enum { VERSION = 5, CONNECT = 1, TYPE_IPV4 = 1, TYPE_NAME = 3, TYPE_IPV6 = 4 };

enum socks_parse socks_read_greeting(struct span in, size_t *used) {
    const unsigned char *bytes = (const unsigned char *)in.data;
    if (in.len && bytes[0] != VERSION)
        return SOCKS_BAD;
    if (in.len < 2 || in.len < 2 + (size_t)bytes[1])
        return SOCKS_MORE;
    *used = 2 + (size_t)bytes[1];
    return memchr(bytes + 2, 0, bytes[1]) ? SOCKS_DONE : SOCKS_BAD;
}

enum socks_parse socks_read_request(struct span in, struct socks_request *out, size_t *used) {
    const unsigned char *bytes = (const unsigned char *)in.data;
    if (in.len < 5)
        return SOCKS_MORE;
    int type = bytes[3];
    if (bytes[0] != VERSION || bytes[1] != CONNECT ||
        (type != TYPE_IPV4 && type != TYPE_NAME && type != TYPE_IPV6))
        return SOCKS_BAD;
    size_t start = type == TYPE_NAME ? 5 : 4;
    size_t address_len = type == TYPE_IPV4 ? 4 : 16;
    size_t len = type == TYPE_NAME ? bytes[4] : address_len;
    if (in.len < start + len + 2)
        return SOCKS_MORE;
    *out = (struct socks_request){.host_len = len,
                                  .port = bytes[start + len] << 8 | bytes[start + len + 1]};
    if (type == TYPE_NAME) {
        memcpy(out->host, bytes + start, len);
    } else {
        inet_ntop(type == TYPE_IPV4 ? AF_INET : AF_INET6, bytes + start, out->host,
                  sizeof out->host);
        out->host_len = strlen(out->host);
    }
    *used = start + len + 2;
    return out->port ? SOCKS_DONE : SOCKS_BAD;
}
