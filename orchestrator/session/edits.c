#include "orchestrator/session/edits.h"

#include "base/memory.h"
#include "base/text.h"

#define MAX_UNITS 2000 /* past it, and for a long name, a change counts for all of its kind */
#define NAME_SIZE 256

static bool is_about_items(const struct cdp_message *event) {
    return text_starts(event->method, "DOMStorage.");
}

char *edits_origin(const struct cdp_message *event) {
    char key[512];
    bool found = is_about_items(event)
                     ? span_equals(cdp_find(event->params, "storageId.isLocalStorage"), "true") &&
                           CDP_GET(event->params, "storageId.storageKey", key)
                     : text_starts(event->method, "Storage.indexedDB") &&
                           CDP_GET(event->params, "storageKey", key);
    /* The key of a partition goes on after the slash. */
    return found && text_ends(key, "/") ? memory_format("%.*s", (int)strlen(key) - 1, key) : NULL;
}

/* Takes `unit`. */
static bool note(json_t *times, char *unit, int64_t now_ms) {
    bool noted = (json_object_size(times) < MAX_UNITS || json_object_get(times, unit)) &&
                 json_object_set_new(times, unit, json_integer(now_ms)) == 0;
    free(unit);
    return noted;
}

void edits_note(json_t *times, const struct cdp_message *event, int64_t now_ms) {
    char name[NAME_SIZE], store[NAME_SIZE];
    const char *all = NULL;
    if (is_about_items(event)) {
        if (!CDP_GET(event->params, "key", name) ||
            !note(times, memory_format("item %s", name), now_ms))
            all = "items";
    } else if (text_equals(event->method, "Storage.indexedDBListUpdated")) {
        all = "schemas";
    } else if (!CDP_GET(event->params, "databaseName", name) ||
               !CDP_GET(event->params, "objectStoreName", store) ||
               !note(times, memory_format("database %s", name), now_ms) ||
               !note(times, memory_format("store %s %s", name, store), now_ms)) {
        all = "databases";
    }
    if (all)
        json_object_set_new(times, all, json_integer(now_ms));
}
