#include "orchestrator/session/storage/change_times.h"

#include "base/memory.h"
#include "base/text.h"

#define MAX_UNITS 2000 /* past it, and for a long name, a change counts for all of its kind */
#define NAME_SIZE 256
#define KEY_SIZE 512

static bool is_about_items(const struct cdp_message *event) {
    return text_starts(event->method, "DOMStorage.");
}

static struct span storage_key(const struct cdp_message *event) {
    if (text_starts(event->method, "Storage.indexedDB"))
        return cdp_find(event->params, "storageKey");
    if (is_about_items(event) &&
        span_equals(cdp_find(event->params, "storageId.isLocalStorage"), "true"))
        return cdp_find(event->params, "storageId.storageKey");
    return (struct span){0};
}

char *change_times_origin(const struct cdp_message *event) {
    char key[KEY_SIZE];
    /* The key of a partition goes on after the slash. */
    if (!cdp_string(storage_key(event), key, sizeof key) || !text_ends(key, "/"))
        return NULL;
    return memory_format("%.*s", (int)strlen(key) - 1, key);
}

/* Takes `unit`. */
static bool note_unit(json_t *times, char *unit, int64_t now_ms) {
    AUTO_FREE char *key = unit;
    if (json_object_size(times) >= MAX_UNITS && !json_object_get(times, key))
        return false;
    return json_object_set_new(times, key, json_integer(now_ms)) == 0;
}

static bool note_item(json_t *times, struct span params, int64_t now_ms) {
    char name[NAME_SIZE];
    return CDP_GET(params, "key", name) && note_unit(times, memory_format("item %s", name), now_ms);
}

static bool note_store(json_t *times, struct span params, int64_t now_ms) {
    char database[NAME_SIZE], store[NAME_SIZE];
    if (!CDP_GET(params, "databaseName", database) || !CDP_GET(params, "objectStoreName", store))
        return false;
    return note_unit(times, memory_format("database %s", database), now_ms) &&
           note_unit(times, memory_format("store %s %s", database, store), now_ms);
}

void change_times_note(json_t *times, const struct cdp_message *event, int64_t now_ms) {
    if (is_about_items(event)) {
        if (!note_item(times, event->params, now_ms))
            json_object_set_new(times, "items", json_integer(now_ms));
    } else if (text_equals(event->method, "Storage.indexedDBListUpdated")) {
        json_object_set_new(times, "schemas", json_integer(now_ms));
    } else if (!note_store(times, event->params, now_ms)) {
        json_object_set_new(times, "databases", json_integer(now_ms));
    }
}
