#include "orchestrator/server/profiles/saves.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "orchestrator/store/profile_store.h"

#define LIST_LIMIT 100 /* past it the oldest goes, which the host logged long before */

static const char *const reason_names[] = {"checkpoint", "sessionEnd", "renewal", "offer"};

void saves_init(struct saves *saves, const char *context, bool persist, int64_t start_version) {
    *saves =
        (struct saves){.persist = persist, .start_version = start_version, .list = json_array()};
    TEXT_SET(saves->context, context);
}

void saves_init_stored(struct saves *saves, const json_t *stored) {
    saves_init(saves, json_text_or(stored, "id", ""), json_bool_or(stored, "persist", false),
               json_int_or(stored, "version", 0));
    saves->saved_version = json_int_or(stored, "savedVersion", 0);
    saves->renewed_version = json_int_or(stored, "renewedVersion", 0);
    TEXT_SET(saves->offered_in, json_text_or(stored, "offeredIn", ""));
    saves_set_error(saves, json_text_at(stored, "error"));
}

void saves_clear(struct saves *saves) {
    json_decref(saves->error);
    json_decref(saves->list);
}

static json_t *version_or_none(int64_t version) {
    return version ? json_integer(version) : NULL;
}

json_t *saves_describe(const struct saves *saves) {
    if (!*saves->context)
        return NULL;
    return json_pack("{ss sb so* so* so* ss* ss*}", "id", saves->context, "persist", saves->persist,
                     "version", version_or_none(saves->start_version), "savedVersion",
                     version_or_none(saves->saved_version), "renewedVersion",
                     version_or_none(saves->renewed_version), "offeredIn",
                     *saves->offered_in ? saves->offered_in : NULL, "error",
                     json_string_value(saves->error));
}

void saves_set_error(struct saves *saves, const char *message) {
    json_decref(saves->error);
    saves->error = json_clean(message);
}

/* The record has the latest save of each kind, but a checkpoint is only in the log. */
json_t *saves_add(struct saves *saves, enum save_reason reason, int64_t version,
                  const char *failure) {
    struct profile_folder_name offers = profile_folder_offer_context(saves->context);
    json_t *save =
        json_pack("{ss ss}", "context", reason == SAVE_OFFER ? offers.text : saves->context,
                  "reason", reason_names[reason]);
    if (json_array_size(saves->list) >= LIST_LIMIT)
        json_array_remove(saves->list, 0);
    json_array_append_new(saves->list, save);
    if (failure) {
        json_put(save, "failed", json_clean(failure));
        return save;
    }
    json_put(save, "version", json_integer(version));
    json_put(save, "savedAt", json_string(clock_format(clock_wall_ms()).text));
    if (reason == SAVE_SESSION_END)
        saves->saved_version = version;
    else if (reason == SAVE_RENEWAL)
        saves->renewed_version = version;
    else if (reason == SAVE_OFFER)
        TEXT_SET(saves->offered_in, offers.text);
    return save;
}

json_t *saves_version_note(enum save_reason reason, const char *session) {
    return json_pack("{ss ss}", "reason", reason_names[reason], "session", session);
}

/* -1 for a version that no session made. */
static int reason_of(const json_t *note) {
    for (size_t i = 0; i < COUNT(reason_names); i++)
        if (text_equals(reason_names[i], json_text_at(note, "reason")))
            return (int)i;
    return -1;
}

static void find_in(const struct profile_folder *folder, const char *session, json_t *found,
                    int64_t *last_version) {
    struct error err;
    json_auto_t *notes = profile_folder_list(folder, &err);
    if (!notes)
        log_error("session %s: its saves cannot be looked up: %s", session, err.message);
    for (size_t i = json_array_size(notes); i > 0; i--) {
        json_t *note = json_array_get(notes, i - 1);
        if (reason_of(note) < 0 || !text_equals(json_text_at(note, "session"), session))
            continue;
        if (reason_of(note) == SAVE_SESSION_END)
            *last_version = json_int_or(note, "version", 0);
        else
            json_array_append(found, note);
    }
}

json_t *saves_find(const struct profile_folder *folder, const char *session,
                   int64_t *last_version) {
    struct profile_folder offers = profile_offers_of(folder);
    json_t *found = json_array();
    *last_version = 0;
    find_in(folder, session, found, last_version);
    find_in(&offers, session, found, last_version);
    return found;
}

static bool is_listed(const struct saves *saves, const json_t *note) {
    size_t index;
    json_t *save;
    json_array_foreach (saves->list, index, save)
        if (reason_of(save) == reason_of(note) &&
            json_equal(json_at(save, "version"), json_at(note, "version")))
            return true;
    return false;
}

void saves_recover(struct saves *saves, const json_t *found) {
    size_t index;
    json_t *note;
    json_array_foreach (found, index, note) {
        if (is_listed(saves, note))
            continue;
        json_t *save = saves_add(saves, reason_of(note), json_int_or(note, "version", 0), NULL);
        json_object_set(save, "savedAt", json_at(note, "createdAt"));
    }
    if (saves->error && !saves->persist)
        saves_add(saves, SAVE_OFFER, 0, json_string_value(saves->error));
}
