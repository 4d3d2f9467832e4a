/* The lines "Name: value" with which both a WARC record and an HTTP message begin. A list of them
 * is a JSON array of {name, value}, as in CDP and in HAR. No I/O. */
#pragma once
#include "base/json.h"

void headers_add(json_t *headers, const char *name, json_t *value); /* takes `value`; skips NULL */
const char *headers_find(const json_t *headers, const char *name);  /* the first, or NULL */

/* Appends `first_line`, the headers and an empty line. A line break in a value becomes a space. */
bool headers_write(struct bytes *out, const char *first_line, const json_t *headers,
                   struct error *err);
/* Takes all that off the start of `text`. NULL if the empty line is missing. */
json_t *headers_read(struct span *text, struct span *first_line);
