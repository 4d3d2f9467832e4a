/* One signed request to the store, for the modules named bucket*. Blocks; for any thread,
 * each of which keeps its own connection. */
#pragma once
#include "base/os/libcurl.h"
#include "orchestrator/s3/s3_message.h"
#include "orchestrator/s3/s3_xml.h"

#include <pthread.h>

struct bucket {
    struct s3_place place;
    struct libcurl curl;
    pthread_key_t handles;
    bool has_lock;
};

void s3_reply_clear(struct s3_reply *reply);
#define AUTO_REPLY __attribute__((cleanup(s3_reply_clear)))

bool s3_connect(struct bucket *bucket, struct error *err); /* once, before any request */
/* 304 is a success. What failed in passing is tried again, but not what ran out of time. */
bool s3_send(struct bucket *bucket, const struct s3_request *request, struct s3_reply *reply,
             struct error *err);
