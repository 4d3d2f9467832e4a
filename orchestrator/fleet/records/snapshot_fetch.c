#include "orchestrator/fleet/records/snapshot_fetch.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/data/catalog/word_file.h"
#include "orchestrator/fleet/records/snapshot_head.h"

#define ATTEMPTS 3
#define PATIENCE_MS 60000 /* from when a snapshot was dropped, for the next one */
#define ASK_AGAIN_US 500000

static bool await_head(const struct node *node, struct signed_document *head, struct error *err) {
    int64_t until_steady_ms = clock_steady_ms() + PATIENCE_MS;
    for (bool has_said = false; snapshot_head_read(node, head, err); has_said = true) {
        if (llabs(clock_wall_ms() - json_int_or(head->content, "droppedMs", 0)) > PATIENCE_MS ||
            clock_steady_ms() > until_steady_ms)
            return true;
        if (!has_said)
            log_info("waiting up to a minute for another node to renew the catalog's snapshot");
        usleep(ASK_AGAIN_US);
    }
    return false;
}

/* The file has no name until it is whole and on the disk. */
static bool download(const struct node *node, const json_t *current, const char *file,
                     struct error *err) {
    AUTO_FD int fd = openat(node->data->fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_set(err, ERR_SYSTEM, "cannot make a file in the data folder: %m");
    if (!snapshot_head_get_file(node, current, file, fd, err))
        return false;
    if (fsync(fd) < 0)
        return error_set(err, ERR_SYSTEM, "cannot write %s: %m", file);
    /* SQLite would apply the log of a file that someone has removed to this one. */
    AUTO_FREE char *log = memory_format("%s-wal", file);
    return file_remove_tree(node->data->fd, log, err) && file_link(fd, node->data->fd, file, err);
}

static bool drop_damaged(void *damaged, json_t *content, struct error *err) {
    (void)err;
    if (text_equals(json_text_at(content, "current.name"), json_text_at(damaged, "name")))
        snapshot_head_drop_current(content);
    return true;
}

/* A snapshot may be replaced while it is being read. One that is damaged is dropped, so that
 * another node makes it again. On success, `head` has no `current` if there is no snapshot. */
static bool fetch(const struct node *node, const char *file, struct signed_document *head,
                  struct error *err) {
    for (int attempt = 0; attempt < ATTEMPTS && await_head(node, head, err); attempt++) {
        json_auto_t *current = json_incref(json_at(head->content, "current"));
        if (json_int_or(current, "schema", 0) > CATALOG_SCHEMA_VERSION)
            return error_set(err, ERR_CONFLICT, "it is from a newer Vitrine; upgrade this node");
        if (!json_object_get(json_at(current, "sizes"), file) || download(node, current, file, err))
            return true;
        if (err->kind == ERR_UNAVAILABLE)
            continue;
        if (err->kind != ERR_INVALID && err->kind != ERR_NOT_FOUND)
            return false;
        log_info("the catalog's snapshot is damaged or has just been replaced: %s", err->message);
        if (!snapshot_head_change(node, drop_damaged, current, head, err))
            return false;
    }
    return false;
}

/* Without this time, the node would take itself for long absent, and compare every record. */
static bool note_time(const struct node *node, const json_t *current, struct error *err) {
    struct catalog *catalog = catalog_open(NULL, node->data->path, CATALOG_FILE, false, err);
    bool ok = catalog && catalog_do_now(catalog, "REPLACE INTO progress VALUES ('followedMs', ?)",
                                        json_pack("[O?]", json_at(current, "followedMs")), err);
    catalog_close(catalog);
    return ok;
}

static bool has_file(const struct node *node, const char *file) {
    return faccessat(node->data->fd, file, F_OK, 0) == 0;
}

void snapshot_fetch_catalog(const struct node *node) {
    AUTO_DOCUMENT struct signed_document head = {0};
    struct error err;
    if (data_folder_was_used(node->data) || has_file(node, CATALOG_FILE))
        return;
    bool ok = fetch(node, CATALOG_FILE, &head, &err);
    const json_t *current = json_at(head.content, "current");
    if (!ok || (current && !note_time(node, current, &err)))
        log_error("cannot start from the catalog's snapshot, so every record is read instead: %s",
                  err.message);
}

struct words_fetch {
    const struct node *node;
    struct word_index *words;
};

static bool fetch_words(void *user, struct error *err) {
    AUTO_DOCUMENT struct signed_document head = {0};
    return fetch(((struct words_fetch *)user)->node, WORD_FILE, &head, err);
}

static void on_words_fetched(void *user, const struct error *failure) {
    AUTO_FREE struct words_fetch *asked = user;
    if (failure)
        log_error(
            "cannot take the search index from the snapshot, so every log is read instead: %s",
            failure->message);
    word_index_resume(asked->words);
}

void snapshot_fetch_words(const struct node *node, struct workers *workers,
                          struct word_index *words) {
    if (has_file(node, WORD_FILE))
        return;
    struct words_fetch *asked = memory_new(sizeof *asked);
    *asked = (struct words_fetch){node, words};
    word_index_pause(words);
    workers_run(workers, fetch_words, on_words_fetched, asked);
}
