/* A page makes up fresh ids in each run, and a re-run leaves `crypto` as it is. So where a request
 * has another id than the recorded one, or a value in the place of a mark, this remembers the pair,
 * and puts the new value into later answers. No I/O. */
#pragma once
#include "base/json.h"

struct variables {
    json_t *values; /* by the recorded id or mark */
    json_t *served; /* as keys: the ids that the page has been given, and so cannot have made up */
};

void variables_init(struct variables *variables);
void variables_clear(struct variables *variables);

void variables_learn(struct variables *variables, json_t *pairs);
/* Whether the page may have made up `live` where it once made up the id `recorded`. */
bool variables_may_differ(const struct variables *variables, struct span recorded,
                          struct span live);
bool variables_hold(const struct variables *variables, struct span recorded, struct span live);
/* Appends `text` with the values that were learnt, and notes the ids in it as served. */
bool variables_fill(struct variables *variables, struct span text, struct bytes *out,
                    struct error *err);
