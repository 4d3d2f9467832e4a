#include "orchestrator/cli/bridge/folders.h"

#include "base/text.h"
#include "cdp/scan.h"

#define MAX_KEPT 10000 /* of each; the oldest go */

void folders_init(struct folders *folders) {
    *folders = (struct folders){json_object(), json_object()};
}

void folders_clear(struct folders *folders) {
    json_decref(folders->by_context);
    json_decref(folders->contexts);
}

/* Takes `value`. */
static void keep(json_t *map, const char *key, json_t *value) {
    if (json_object_size(map) >= MAX_KEPT)
        json_object_del(map, json_object_iter_key(json_object_iter(map)));
    json_object_set_new(map, key, value);
}

/* A relative path, as Browserbase's clients send, means that the file stays with the session. */
void folders_note_behavior(struct folders *folders, json_t *command) {
    const char *behavior = json_text_at(command, "params.behavior"),
               *path = json_text_at(command, "params.downloadPath");
    bool saves = text_starts(behavior, "allow") && text_starts(path, "/");
    keep(folders->by_context, json_text_or(command, "params.browserContextId", ""),
         saves ? json_pack("{ss sb}", "path", path, "byGuid", text_equals(behavior, "allowAndName"))
               : json_null());
    if (!saves)
        return;
    json_put(command, "method", json_string("Browser.setDownloadBehavior"));
    json_put(command, "params.eventsEnabled", json_true());
}

/* A frame inside a tab has an id of its own, and is taken to be in the default context. */
static const json_t *folder_for(const struct folders *folders, const char *guid) {
    const char *context = json_string_value(json_object_get(folders->contexts, guid));
    const json_t *folder = json_object_get(folders->by_context, context ? context : "");
    if (!folder)
        folder = json_object_get(folders->by_context, "");
    if (folder || context)
        return folder;
    return json_object_iter_value(json_object_iter(folders->by_context));
}

json_t *folders_note_event(struct folders *folders, const struct cdp_message *event) {
    char id[CDP_ID_SIZE], other[CDP_ID_SIZE];
    if (text_equals(event->method, "Target.attachedToTarget") &&
        CDP_GET(event->params, "targetInfo.targetId", id) &&
        CDP_GET(event->params, "targetInfo.browserContextId", other))
        keep(folders->contexts, id, json_string(other));
    if (!text_starts(event->method, "Browser.download") || !CDP_GET(event->params, "guid", id))
        return NULL;
    if (CDP_GET(event->params, "frameId", other))
        keep(folders->contexts, id, json_incref(json_object_get(folders->contexts, other)));
    const json_t *folder =
        cdp_find(event->params, "vitrineFile").data ? folder_for(folders, id) : NULL;
    return json_is_object(folder) ? json_deep_copy(folder) : NULL;
}
