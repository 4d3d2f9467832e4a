/* Steps through the named values of something that was sent: a form, a multipart form, or any text
 * with JSON in it. */
#pragma once
#include "base/bytes.h"

#define FIELDS_FORM "application/x-www-form-urlencoded"

struct field {
    struct span name, value; /* decoded; the name may be empty */
    struct span written;     /* the value as it stands in the body, without quotes */
    struct span filename;    /* absent unless it is a file */
    bool is_bare;            /* a number, true, false or null in JSON */
};

typedef void field_fn(void *user, const struct field *field);

enum fields_format { FIELDS_NONE, FIELDS_URLENCODED, FIELDS_MULTIPART, FIELDS_JSON };

/* `content_type` may be NULL. A page can claim any type, so the body's look counts too. */
enum fields_format fields_format_of(const char *content_type, struct span body);
/* With FIELDS_NONE it still finds quoted strings, since many protocols wrap JSON in something. */
void fields_each(const char *content_type, struct span body, field_fn *visit, void *user);
