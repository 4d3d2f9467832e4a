#include "orchestrator/fleet/config/endings.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"

#define FILE_NAME "endings.json"
#define FORMAT 1

bool endings_load(struct endings *endings, int data_fd, struct serial *disk_work,
                  struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = 4 * KIB};
    *endings = (struct endings){data_fd, disk_work, -1};
    if (!file_read(data_fd, FILE_NAME, &text, err))
        return err->kind == ERR_NOT_FOUND;
    json_auto_t *file = json_read_document(bytes_span(&text), err);
    endings->seen = json_int_or(file, "endings", -1);
    if (json_int_or(file, "formatVersion", 0) == FORMAT && endings->seen >= 0)
        return true;
    return error_set(err, ERR_CONFLICT,
                     FILE_NAME
                     " in the data folder is damaged, or from a newer Vitrine; remove it, "
                     "or upgrade");
}

static bool save(void *user, struct error *err) {
    const struct endings *endings = user;
    json_auto_t *file =
        json_pack("{si sI}", "formatVersion", FORMAT, "endings", (json_int_t)endings->seen);
    AUTO_FREE char *text = json_pretty(file);
    return file_replace(endings->data_fd, FILE_NAME, span_of(text), 0600, err);
}

static void on_saved(void *copy, const struct error *failure) {
    if (failure)
        log_error("%s", failure->message);
    free(copy);
}

/* A new node has nothing to end, and a restored document may count fewer than the node has seen. */
bool endings_begin(struct endings *endings, const json_t *content, struct error *err) {
    int64_t count = json_int_or(content, "endings", 0);
    if (endings->seen >= 0 && endings->seen <= count)
        return true;
    endings->seen = count;
    return save(endings, err);
}

void endings_emit(struct endings *endings, struct config_store *store) {
    int64_t count = json_int_or(store->content, "endings", 0);
    const char *name;
    json_t *entry;
    if (count == endings->seen)
        return;
    json_object_foreach (json_at(store->content, "keys"), name, entry)
        if (json_int_or(entry, "ending", 0) > endings->seen)
            SUBSCRIBERS_EMIT(&store->subscribers, config_events, on_key_revoked, name,
                             json_text_at(entry, "revokedBy"));
    json_object_foreach (json_at(store->content, "deleted"), name, entry)
        if (json_int_or(entry, "ending", 0) > endings->seen)
            SUBSCRIBERS_EMIT(&store->subscribers, config_events, on_identity_deleted, name,
                             json_text_at(entry, "by"));
    endings->seen = count;
    /* The subscribers have queued the removal of profiles there, so the file is written after it.
     */
    struct endings *copy = memory_new(sizeof *copy);
    *copy = *endings;
    serial_run(endings->disk_work, save, on_saved, copy);
}
