/* The browser's side of the gate: a SOCKS5 greeting without authentication, then one CONNECT
 * (RFC 1928). With SOCKS every connection names its host, whatever it goes on to carry. No I/O. */
#pragma once
#include "base/bytes.h"

#define SOCKS_MAX_MESSAGE 262

enum socks_parse { SOCKS_BAD, SOCKS_MORE, SOCKS_DONE };

struct socks_request {
    char host[256]; /* as sent, and not yet checked; an address is given as text */
    size_t host_len;
    int port;
};

/* On SOCKS_DONE the message is in[0..*used). */
enum socks_parse socks_read_greeting(struct span in, size_t *used);
enum socks_parse socks_read_request(struct span in, struct socks_request *out, size_t *used);

#define SOCKS_WELCOME SPAN("\5\0")
#define SOCKS_CONNECTED SPAN("\5\0\0\1\0\0\0\0\0\0")
#define SOCKS_REFUSED SPAN("\5\2\0\1\0\0\0\0\0\0")
