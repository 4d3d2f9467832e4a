/* One HTTP request with libcurl. A program that calls this is linked with libcurl, so only the
 * small helper programs do. Blocks. */
#pragma once
#include "base/text.h"

struct http_call {
    const char *url;
    struct text_list headers; /* each is "Name: value" */
    const char *user_agent;   /* NULL to send none */
    struct span body;         /* absent for a GET, and otherwise it is a POST */
    long timeout_seconds;
    bool fail_on_error;   /* a status of 400 or more is a failure */
    struct bytes *answer; /* gets the answer's body; NULL to discard it */
};

/* Follows no redirect. *status is 0 if no answer began, and may be set after a failure too. */
bool http_call(const struct http_call *call, long *status, struct error *err);
