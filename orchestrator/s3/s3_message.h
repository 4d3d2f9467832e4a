/* A request to the store, and its reply. */
#pragma once
#include "orchestrator/s3/s3_body.h"
#include "orchestrator/s3/s3_place.h"

struct bucket_object {
    char etag[128];
    char version[1025]; /* "" in a bucket without versions */
    int64_t size;
};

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
