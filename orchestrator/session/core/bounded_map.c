#include "orchestrator/session/core/bounded_map.h"

void bounded_map_put(json_t *map, const char *key, json_t *value, size_t limit) {
    json_object_set_new(map, key, value);
    if (json_object_size(map) > limit)
        json_object_del(map, json_object_iter_key(json_object_iter(map)));
}
