/* One signed request to the store, for the files that make up bucket.h. Blocks; for any thread,
 * each of which keeps its own connection. */
#pragma once
#include "base/os/libcurl.h"
#include "orchestrator/s3/bucket.h"
#include "orchestrator/s3/s3_place.h"
#include "orchestrator/s3/s3_xml.h"

#include <pthread.h>

struct bucket {
    struct s3_place place;
    struct libcurl curl;
    pthread_key_t handles;
    bool has_lock;
};

struct s3_body {
    struct span memory; /* if absent, a stretch of the file */
    int fd;
    int64_t offset, size;
    struct digest sha256;
    char md5[25]; /* base64 */
};

struct s3_body s3_body_of(struct span content);
/* Reads the stretch for its hashes, and adds it to `whole`. */
bool s3_body_of_file(struct s3_body *body, int fd, int64_t offset, int64_t size,
                     struct sha256_ctx *whole, struct error *err);

enum s3_pace { S3_PACE_QUICK, S3_PACE_FILE, S3_PACE_ASSEMBLY };

struct s3_request {
    const char *method;
    const char *key; /* NULL for the bucket itself */
    struct s3_parameter query[S3_PARAMETERS];
    const char *permission; /* what a refusal tells the operator to grant */
    const char *if_match, *if_none_match;
    const struct s3_body *body;
    enum s3_pace pace;
    const char *answer; /* the XML element that a success must have, if any */
    /* Takes the content of a success instead. `offset` is 0 again if the request is repeated. */
    bool (*sink)(void *user, int64_t offset, struct span piece, struct error *err);
    void *user;
};

struct s3_reply { /* starts zeroed; also filled on failure */
    long status;  /* 0 if none came */
    char code[65], region[65];
    struct bucket_object object; /* its size is what the sink took */
    int64_t date_ms;
    json_t *xml;
    bool repeated; /* it was sent more than once, and an earlier try may have had its effect */
};

void s3_reply_clear(struct s3_reply *reply);
#define AUTO_REPLY __attribute__((cleanup(s3_reply_clear)))

bool s3_connect(struct bucket *bucket, struct error *err); /* once, before any request */
/* 304 is a success. What failed in passing is tried again, but not what ran out of time. */
bool s3_send(struct bucket *bucket, const struct s3_request *request, struct s3_reply *reply,
             struct error *err);

/* Words the store's refusal, and returns false. Of the reply it quotes the code and the region
 * alone, since the rest can repeat the request's token. */
bool s3_refusal(const struct s3_request *request, const struct s3_reply *reply, struct error *err);
