#include "orchestrator/server/sessions/saves.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/text.h"

#define LIST_LIMIT 100 /* past it the oldest goes, which the host has logged long since */

/* Where the session's record has the latest of each kind. A checkpoint is in the log alone. */
static const struct kind {
    const char *reason, *field;
} kinds[] = {{"checkpoint", NULL},
             {"sessionEnd", "context.savedVersion"},
             {"renewal", "context.renewedVersion"},
             {"offer", "context.offeredIn"}};

static const struct kind *kind_of(const json_t *save) {
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (text_equals(kinds[i].reason, json_text_at(save, "reason")))
            return &kinds[i];
    return NULL;
}

json_t *saves_describe(const char *context, const char *reason, int64_t version,
                       const char *failure) {
    json_t *save = json_pack("{ss* ss}", "context", context, "reason", reason);
    if (failure)
        json_put(save, "failed", json_clean(failure));
    else
        json_object_update_new(save, json_pack("{sI ss}", "version", (json_int_t)version, "savedAt",
                                               clock_format(clock_wall_ms()).text));
    return save;
}

static void remember(struct live *live, json_t *save) {
    const struct kind *kind = kind_of(save);
    json_t *version = json_at(save, "version");
    if (version && kind && kind->field)
        json_put(
            live->record, kind->field,
            json_copy(text_equals(kind->reason, "offer") ? json_at(save, "context") : version));
    if (json_array_size(live->saves) >= LIST_LIMIT)
        json_array_remove(live->saves, 0);
    json_array_append(live->saves, save);
}

void saves_add(struct live *live, json_t *save) {
    remember(live, save);
    live_store_record(live);
    channel_send_note(live->host->channel, json_pack("{ss so}", "type", "saved", "save", save));
}

static void find_in(const struct profile_folder *store, const char *session, json_t *found) {
    struct error err;
    json_auto_t *notes = profile_folder_list(store, &err);
    if (!notes)
        log_error("session %s: its saves cannot be looked up: %s", session, err.message);
    for (size_t i = json_array_size(notes); i > 0; i--) {
        const json_t *note = json_array_get(notes, i - 1);
        if (!kind_of(note) || !text_equals(json_text_at(note, "session"), session))
            continue;
        json_t *save = saves_describe(store->context, json_text_at(note, "reason"),
                                      json_int_or(note, "version", 0), NULL);
        json_object_set(save, "savedAt", json_at(note, "createdAt"));
        json_array_append_new(found, save);
    }
}

json_t *saves_find(const struct profile_folder *store, const char *session) {
    json_t *found = json_array();
    struct profile_folder offers = *store;
    TEXT_SET(offers.context, profile_folder_offer_context(store->context).text);
    find_in(store, session, found);
    find_in(&offers, session, found);
    return found;
}

static bool is_listed(const struct live *live, const char *reason, int64_t version) {
    size_t index;
    json_t *save;
    json_array_foreach (live->saves, index, save)
        if (text_equals(json_text_at(save, "reason"), reason) &&
            (!version || json_int_or(save, "version", 0) == version))
            return true;
    return false;
}

void saves_recover(struct live *live, const json_t *found) {
    size_t index;
    json_t *save;
    json_array_foreach (found, index, save)
        if (!is_listed(live, json_text_at(save, "reason"), json_int_or(save, "version", 0)))
            remember(live, save);
    const char *context = json_text_or(live->record, "context.id", "");
    const char *failure = json_text_at(live->record, "context.error");
    if (failure && !json_bool_or(live->record, "context.persist", false)) {
        json_auto_t *failed =
            saves_describe(profile_folder_offer_context(context).text, "offer", 0, failure);
        remember(live, failed);
    }
}
