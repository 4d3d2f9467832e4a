/* Finds values in JSON text without building or copying them. Chromium sends screenshots of many
 * megabytes, and lone surrogates that a strict parser rejects; both must pass through untouched.
 * Keys and strings are compared after unescaping, as Chromium compares them. No I/O. */
#pragma once
#include "base/json.h"

#define CDP_MAX_DEPTH 1024

/* Steps through the members of an object or the items of an array, checking the syntax. */
struct cdp_walk {
    struct span rest;
    size_t max_depth; /* of each value */
    char closer;
    bool started, done, bad;
    struct span key, value; /* as written, with quotes; no key in an array */
};

struct cdp_walk cdp_walk_begin(struct span container);
bool cdp_walk_next(struct cdp_walk *walk); /* false at the end, and where `bad` is set */

/* The first value at `path` ("a.b"), as written; absent if there is none. */
struct span cdp_find(struct span object, const char *path);

/* For what a client wrote: of repeated keys Chromium takes the last. `key` is not a path. */
struct span cdp_find_last(struct span object, const char *key);

/* Unescapes a string value. False, leaving "", if it is none, does not fit or holds a NUL. */
bool cdp_string(struct span value, char *out, size_t size);
#define CDP_GET(object, path, array) cdp_string(cdp_find(object, path), array, sizeof(array))
bool cdp_string_equals(struct span value, const char *text);
bool cdp_number(struct span value, double *out);

/* Builds a value. Lone surrogates become U+FFFD. A repeated key is an error. */
json_t *cdp_parse(struct span value, struct error *err);
