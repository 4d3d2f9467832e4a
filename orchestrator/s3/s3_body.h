/* The hashes that go with a body. The signature covers SHA-256, but some stores check only MD5. */
#pragma once
#include "base/crypto.h"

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
