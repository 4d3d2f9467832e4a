#include "profiles/context.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"

#define METADATA "context.json"
#define PREFIX "ctx-"
#define DIGITS 24

void context_generate_id(struct profile_folder *profile) {
    TEXT_SET(profile->context, PREFIX);
    crypto_random_hex(profile->context + strlen(PREFIX), DIGITS);
}

bool context_is_generated(const char *id) {
    return text_starts(id, PREFIX) && strlen(id) == strlen(PREFIX) + DIGITS &&
           strspn(id + strlen(PREFIX), "0123456789abcdef") == DIGITS;
}

static char *path_of(const struct profile_folder *profile) {
    return memory_format("%s/%s", profile->identity, profile->context);
}

bool context_not_found(const struct profile_folder *profile, struct error *err) {
    return error_set(err, ERR_NOT_FOUND,
                     "the identity \"%s\" has no context \"%s\"; create one, or give the projectId "
                     "that it was made with",
                     profile->identity, profile->context);
}

bool context_check_exists(const struct profile_folder *profile, struct error *err) {
    AUTO_FREE char *path = path_of(profile);
    AUTO_FD int folder = file_open(profile->root_fd, path, O_RDONLY | O_DIRECTORY, err);
    if (folder < 0 && err->kind == ERR_NOT_FOUND)
        context_not_found(profile, err);
    return folder >= 0;
}

static json_t *read_metadata(int dir_fd, const char *folder, struct error *err) {
    AUTO_FREE char *path = memory_format("%s/" METADATA, folder);
    AUTO_BYTES struct bytes text = {.limit = 64 * KIB};
    if (file_read(dir_fd, path, &text, err))
        return json_read_document(bytes_span(&text), err);
    return err->kind == ERR_NOT_FOUND ? json_object() : NULL;
}

bool context_check_name(const char *id, const json_t *metadata, const char *name,
                        struct error *err) {
    return !name || !span_equals_nocase(json_span(json_object_get(metadata, "name")), name) ||
           error_set(err, ERR_CONFLICT,
                     "name: the context %s has that name; use it, or choose another", id);
}

static bool check_name_differs(void *name, const struct file_entry *entry, struct error *err) {
    json_auto_t *metadata = read_metadata(entry->dir_fd, entry->name, err);
    return context_check_name(entry->name, metadata, name, err);
}

bool context_create(const struct profile_folder *profile, const json_t *metadata,
                    struct error *err) {
    const char *name = json_text_at(metadata, "name");
    AUTO_FD int identity = file_make_folder(profile->root_fd, profile->identity, err);
    if (identity < 0 || !profile_folder_has_room(profile, err))
        return false;
    if (name && !file_walk(identity, 1, check_name_differs, (void *)name, err))
        return false;
    json_auto_t *dated = json_deep_copy(metadata);
    json_put(dated, "createdAt", json_string(clock_format(clock_wall_ms()).text));
    AUTO_FREE char *text = json_pretty(dated);
    AUTO_FD int folder = file_make_folder(identity, profile->context, err);
    if (folder < 0 || !file_replace(folder, METADATA, span_of(text), 0600, err)) {
        unlinkat(identity, profile->context, AT_REMOVEDIR);
        return false;
    }
    if (fsync(identity) < 0 || fsync(profile->root_fd) < 0)
        return error_set(err, ERR_SYSTEM, "cannot store the context: %m");
    return true;
}

void context_add_times(json_t *metadata, const json_t *versions) {
    const json_t *oldest = json_array_get(versions, json_array_size(versions) - 1);
    if (!json_at(metadata, "createdAt"))
        json_object_set(metadata, "createdAt", json_at(oldest, "createdAt"));
    json_object_set(metadata, "updatedAt",
                    json_at(json_array_get(versions, 0) ?: metadata, "createdAt"));
}

json_t *context_describe(const struct profile_folder *profile, struct error *err) {
    AUTO_FREE char *path = path_of(profile);
    json_auto_t *versions =
        context_check_exists(profile, err) ? profile_folder_list(profile, err) : NULL;
    json_t *metadata = versions ? read_metadata(profile->root_fd, path, err) : NULL;
    if (metadata)
        context_add_times(metadata, versions);
    return metadata;
}

bool context_remove(const struct profile_folder *profile, struct error *err) {
    AUTO_FD int identity =
        file_open(profile->root_fd, profile->identity, O_RDONLY | O_DIRECTORY, err);
    return identity >= 0 && file_remove_tree(identity, profile->context, err);
}
