/* The named values that a request sends: in its query, in a form, or at any depth of JSON. Servers
 * take a field from whichever of these has it, so they count as one. No I/O. */
#pragma once
#include "identity/requests/request_body.h"

typedef void field_fn(void *user, struct span name, struct span value);

/* Names and values come decoded. False if the body may hold fields that could not be read. */
bool request_fields_each(struct span query, const struct request_body *body, field_fn *visit,
                         void *user);

/* Whether some server would take `name` for `wanted`: in any case, with . or a space for _, and
 * as a part of issue[status] or status[]. */
bool request_field_is_named(struct span name, const char *wanted);

struct field_count {
    size_t named; /* fields that request_field_is_named accepts */
    size_t alike; /* of those, with a value that matches in any case and without outer spaces */
    size_t exact; /* of those, with just that name and a value that matches as it is */
    bool unreadable;
};

/* In `pattern`, * stands for any text. */
struct field_count request_fields_count(struct span query, const struct request_body *body,
                                        const char *name, const char *pattern);
