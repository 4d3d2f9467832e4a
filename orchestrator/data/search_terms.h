/* The strings in the catalog's table of facts, by which sessions are found. No I/O. */
#pragma once
#include "base/json.h"

#define SEARCH_TERMS_MAX_PATH_BYTES 256 /* of a nested value's names, joined by dots */

json_t *search_terms_of_metadata(const char *name, const json_t *value); /* one string */
/* An array: the record's userMetadata, and with `sealed` (session.json) its hosts and refusals. */
json_t *search_terms_of_session(const json_t *record, const json_t *sealed);
