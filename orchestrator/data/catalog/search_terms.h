/* The strings by which a search finds sessions. The catalog keeps them in the table `facts`.
 * No I/O. */
#pragma once
#include "base/json.h"

#define SEARCH_TERMS_MAX_PATH_BYTES 256 /* of a nested value's names, joined by dots */
#define SEARCH_TERMS_REFUSED "refused"  /* the policy refused something in the session */
#define SEARCH_TERMS_FLAGGED "flagged"
#define SEARCH_TERMS_HABIT "habit " /* followed by one of the session's habits */
#define SEARCH_TERMS_HAS_HABITS                                       \
    "habits" /* an agent made requests in it, so it counts as history \
              */

/* Each of these two returns one string. */
json_t *search_terms_of_metadata(const char *name, const json_t *value);
json_t *search_terms_of_host(const char *host);
/* An array: the record's userMetadata and flags, and with `sealed` (session.json) its hosts,
 * refusals and habits. */
json_t *search_terms_of_session(const json_t *record, const json_t *sealed);
