/* Follows the records that a TLS client sends, without reading them, to tell when its first request
 * comes. No I/O. */
#pragma once
#include "base/bytes.h"

struct tls_records { /* starts zeroed */
    unsigned char header[5];
    size_t header_len, body_left;
};

/* True if a record of application data starts in `data` that is longer than a handshake's last
 * message, which TLS 1.3 disguises as such. */
bool tls_records_find_request(struct tls_records *records, struct span data);
