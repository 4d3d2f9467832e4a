/* JSON objects as maps that a page or a client cannot make grow without end. */
#pragma once
#include "base/json.h"

/* Takes `value`. If a new key would make more than `limit`, the oldest key goes. */
void bounded_map_put(json_t *map, const char *key, json_t *value, size_t limit);
