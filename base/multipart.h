/* Steps through a multipart/form-data body (RFC 7578) without copying it. No I/O. */
#pragma once
#include "base/bytes.h"

struct multipart {
    char delimiter[80]; /* CRLF, two dashes and the boundary */
    struct span rest;
    bool done;
    /* These describe the current part. The first three are as written, without quotes, and may be
     * absent. */
    struct span name, filename, type, content;
    /* Something so far is written as no browser would, and servers could differ on its meaning. */
    bool irregular;
};

bool multipart_begin(struct multipart *form, const char *content_type, struct span body,
                     struct error *err);
/* False at the end, where `done` tells a whole body from a broken one. */
bool multipart_next(struct multipart *form);
