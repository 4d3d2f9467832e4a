#include "identity/gate/tls_records.h"

#define APPLICATION_DATA 23
/* A Finished message takes under 100 bytes, and a WebSocket's fixed headers over 200. */
#define SHORTEST_REQUEST 160

bool tls_records_find_request(struct tls_records *records, struct span data) {
    bool found = false;
    while (data.len) {
        size_t skipped = records->body_left < data.len ? records->body_left : data.len;
        records->body_left -= skipped;
        if (!skipped)
            records->header[records->header_len++] = (unsigned char)data.data[0];
        data = span_from(data, skipped ? skipped : 1);
        if (records->header_len < sizeof records->header)
            continue;
        records->header_len = 0;
        records->body_left = (size_t)records->header[3] << 8 | records->header[4];
        found |= records->header[0] == APPLICATION_DATA && records->body_left >= SHORTEST_REQUEST;
    }
    return found;
}
