/* A server's chain of certificates and its key, from the contents of two PEM files. No I/O. */
#pragma once
#include "base/bytes.h"

#include <time.h>

struct pem_file {
    const char *name; /* for messages */
    struct span content;
};

struct certificate_pair {
    struct ssl_ctx_st *context; /* free it with SSL_CTX_free */
    char host[256];             /* the first name or address that is no wildcard, or "" */
    char end_date[32];
    time_t ends_at;
};

/* Refuses a certificate that has expired by `now`. The two may be the same file. */
bool certificate_pair_read(struct pem_file chain, struct pem_file key, time_t now,
                           struct certificate_pair *out, struct error *err);
