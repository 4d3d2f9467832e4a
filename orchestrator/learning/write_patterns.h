/* Gathers the places at which sessions wrote, and generalises their paths. An id is known by its
 * look. A name, such as a file's or a repository's, is known by varying: if three sessions each
 * used a value that no other did, the next one probably will too. No I/O. */
#pragma once
#include "base/json.h"

#define WRITE_PATTERNS_MAX 50000 /* different ones, before they are generalised */

/* `writes` is an object that only these functions fill. `origin` is what comes before the path in a
 * rule's URL. A WebSocket has the method "". `session` tells sessions apart. False if there are too
 * many. */
bool write_patterns_add(json_t *writes, const char *method, const char *origin, struct span path,
                        size_t session);
/* A new array of {methods, url}, sorted by URL. */
json_t *write_patterns_finish(const json_t *writes);
