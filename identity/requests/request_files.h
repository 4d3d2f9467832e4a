/* Tells the files in a request's body from the fields and messages that any page sends. No I/O. */
#pragma once
#include "identity/requests/request_body.h"

struct sent_file {
    struct span name;    /* absent if the request gives it none */
    struct span content; /* absent if the browser does not show it */
};

struct sent_files {
    struct sent_file *items; /* they point into the body; the caller frees the array */
    size_t count;
};

/* A file is a form's part that has a file name, or a body that is neither text of a kind that
 * pages send to their servers, such as a form, JSON or XML, nor a remote procedure call. A form
 * that servers could read in different ways counts as one file. It stops at `limit` files. */
struct sent_files request_files_find(const struct request_body *body, size_t limit);
