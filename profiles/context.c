#include "profiles/context.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"

#define NOTE "context.json"
#define PREFIX "ctx-"
#define DIGITS 24

void context_generate_id(struct profile_folder *store) {
    TEXT_SET(store->context, PREFIX);
    crypto_random_hex(store->context + strlen(PREFIX), DIGITS);
}

bool context_is_generated(const char *id) {
    return text_starts(id, PREFIX) && strlen(id) == strlen(PREFIX) + DIGITS &&
           strspn(id + strlen(PREFIX), "0123456789abcdef") == DIGITS;
}

static char *path_of(const struct profile_folder *store) {
    return memory_format("%s/%s", store->identity, store->context);
}

bool context_not_found(const struct profile_folder *store, struct error *err) {
    return error_set(err, ERR_NOT_FOUND,
                     "the identity \"%s\" has no context \"%s\"; create one, or give the projectId "
                     "that it was made with",
                     store->identity, store->context);
}

bool context_check_exists(const struct profile_folder *store, struct error *err) {
    AUTO_FREE char *path = path_of(store);
    AUTO_FD int folder = file_open(store->root_fd, path, O_RDONLY | O_DIRECTORY, err);
    if (folder < 0 && err->kind == ERR_NOT_FOUND)
        context_not_found(store, err);
    return folder >= 0;
}

static json_t *read_note(int dir_fd, const char *folder, struct error *err) {
    AUTO_FREE char *path = memory_format("%s/" NOTE, folder);
    AUTO_BYTES struct bytes text = {.limit = 64 * KIB};
    if (file_read(dir_fd, path, &text, err))
        return json_read_document(bytes_span(&text), err);
    return err->kind == ERR_NOT_FOUND ? json_object() : NULL;
}

bool context_check_name(const char *id, const json_t *note, const char *name, struct error *err) {
    return !name || !span_equals_nocase(json_span(json_object_get(note, "name")), name) ||
           error_set(err, ERR_CONFLICT,
                     "name: the context %s has that name; use it, or choose another", id);
}

static bool check_name_differs(void *name, const struct file_entry *entry, struct error *err) {
    json_auto_t *note = read_note(entry->dir_fd, entry->name, err);
    return context_check_name(entry->name, note, name, err);
}

bool context_create(const struct profile_folder *store, const json_t *note, struct error *err) {
    const char *name = json_text_at(note, "name");
    AUTO_FD int identity = file_make_folder(store->root_fd, store->identity, err);
    if (identity < 0 || !profile_folder_has_room(store, err) ||
        (name && !file_walk(identity, 1, check_name_differs, (void *)name, err)))
        return false;
    json_auto_t *dated = json_deep_copy(note);
    json_put(dated, "createdAt", json_string(clock_format(clock_wall_ms()).text));
    AUTO_FREE char *text = json_pretty(dated);
    AUTO_FD int folder = file_make_folder(identity, store->context, err);
    if (folder >= 0 && file_replace(folder, NOTE, span_of(text), 0600, err))
        return (fsync(identity) == 0 && fsync(store->root_fd) == 0) ||
               error_set(err, ERR_SYSTEM, "cannot store the context: %m");
    unlinkat(identity, store->context, AT_REMOVEDIR);
    return false;
}

void context_add_times(json_t *note, const json_t *versions) {
    const json_t *oldest = json_array_get(versions, json_array_size(versions) - 1);
    if (!json_at(note, "createdAt"))
        json_object_set(note, "createdAt", json_at(oldest, "createdAt"));
    json_object_set(note, "updatedAt", json_at(json_array_get(versions, 0) ?: note, "createdAt"));
}

json_t *context_describe(const struct profile_folder *store, struct error *err) {
    AUTO_FREE char *path = path_of(store);
    json_auto_t *versions =
        context_check_exists(store, err) ? profile_folder_list(store, err) : NULL;
    json_t *note = versions ? read_note(store->root_fd, path, err) : NULL;
    if (note)
        context_add_times(note, versions);
    return note;
}

bool context_remove(const struct profile_folder *store, struct error *err) {
    AUTO_FD int identity = file_open(store->root_fd, store->identity, O_RDONLY | O_DIRECTORY, err);
    return identity >= 0 && file_remove_tree(identity, store->context, err);
}
