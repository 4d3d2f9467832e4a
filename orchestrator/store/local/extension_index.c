#include "orchestrator/store/local/extension_index.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "orchestrator/store/package_folder.h"

#define INDEX "index.json"
#define FORMAT 1

json_t *extension_index_read(int folder_fd, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = 256 * MIB};
    if (!file_read(folder_fd, INDEX, &text, err))
        return err->kind == ERR_NOT_FOUND ? json_object() : NULL;
    json_auto_t *index = json_read_document(bytes_span(&text), err);
    if (json_int_or(index, "formatVersion", 0) > FORMAT) {
        error_set(err, ERR_CONFLICT,
                  "extensions/" INDEX " is from a newer Vitrine; upgrade this one");
        return NULL;
    }
    if (!json_is_object(json_at(index, "identities"))) {
        error_set(err, ERR_INVALID,
                  "extensions/" INDEX " is damaged; restore it from a backup, or remove it and "
                  "install the extensions again");
        return NULL;
    }
    return json_incref(json_at(index, "identities"));
}

static bool replace(int folder_fd, json_t *lists, struct error *err) {
    json_auto_t *index = json_pack("{si sO}", "formatVersion", FORMAT, "identities", lists);
    AUTO_FREE char *text = json_pretty(index);
    return file_replace(folder_fd, INDEX, span_of(text), 0600, err);
}

/* The index may have been replaced though its sync failed, and must then not come into force at the
 * next start. */
bool extension_index_write(int folder_fd, json_t *lists, json_t *before, bool *is_in_doubt,
                           struct error *err) {
    struct error again;
    if (replace(folder_fd, lists, err))
        return true;
    *is_in_doubt = !replace(folder_fd, before, &again);
    return false;
}

void extension_index_sweep(int folder_fd, json_t *lists) {
    json_auto_t *wanted = json_pack("{sb}", INDEX, true);
    const char *identity;
    json_t *list, *record;
    size_t index;
    struct error err;
    json_object_foreach (lists, identity, list)
        json_array_foreach (list, index, record)
            json_object_set_new(wanted, json_text_at(record, "sha256"), json_true());
    package_folder_sweep(folder_fd, wanted, &err);
}
