/* The legal holds on one session: an array of {id, key, reason, time}, oldest first. The id comes
 * from the key and the reason, so a request that is sent twice makes one hold. No I/O. */
#pragma once
#include "base/json.h"

#define HOLDS_MAX 32

json_t *holds_make(const json_t *act); /* from anything with key, reason and time */
/* A new array from what is stored: an array, nothing, or the lone object of catalog 3. */
json_t *holds_read(const json_t *stored);
json_t *holds_find(const json_t *holds, const char *id); /* borrowed; NULL if there is none */
void holds_add(json_t *holds, json_t *hold);             /* unless it is there already */
void holds_remove(json_t *holds, const char *id);
bool holds_have_room(const json_t *holds, const json_t *hold, struct error *err);
/* The hold that `key` means to lift: that with `id`, or without an id its own, if it has just one.
 * So a request that is sent twice never lifts a second hold. Borrowed. */
json_t *holds_choose(const json_t *holds, const char *id, const char *key, struct error *err);
bool holds_refuse_erasure(const json_t *holds, struct error *err); /* returns false */

/* Sets `holds` in an answer of the API, and `hold` to the newest of them or null. */
void holds_present(json_t *shown, const json_t *stored);
