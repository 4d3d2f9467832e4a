#include "orchestrator/fleet/records/log_fetch.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/fleet/records/session_document.h"
#include "orchestrator/fleet/records/session_files.h"
#include "recorder/evidence/bag.h"

struct fetch {
    const struct node *node;
    char id[TEXT_NAME_SIZE];
    int fd;
    log_opened_fn *on_open;
    void *user;
};

static bool download(struct fetch *fetch, struct error *err) {
    AUTO_DOCUMENT struct signed_document document = {0};
    size_t index;
    json_t *stored;
    if (!session_document_read(fetch->node, fetch->id, &document, err))
        return false;
    json_array_foreach (json_at(document.content, "files"), index, stored) {
        if (!text_equals(session_files_path(fetch->id, stored), BAG_ACTIONS))
            continue;
        fetch->fd = data_folder_new_handover(fetch->node->data, err);
        return fetch->fd >= 0 && session_files_get(fetch->node, stored, fetch->fd, err);
    }
    return error_set(err, ERR_NOT_FOUND, "the bucket does not have its log");
}

static bool find_log(void *user, struct error *err) {
    struct fetch *fetch = user;
    AUTO_FREE char *path = memory_format("%s/" BAG_ACTIONS, fetch->id);
    fetch->fd = file_open(fetch->node->data->sessions_fd, path, O_RDONLY, err);
    return fetch->fd >= 0 || download(fetch, err);
}

static void on_found(void *user, const struct error *failure) {
    AUTO_FREE struct fetch *fetch = user;
    if (failure)
        drop_fd(&fetch->fd);
    fetch->on_open(fetch->user, failure ? -1 : fetch->fd, failure);
}

void log_fetch_begin(const struct node *node, struct workers *workers, const char *id,
                     log_opened_fn *on_open, void *user) {
    struct fetch *fetch = memory_new(sizeof *fetch);
    *fetch = (struct fetch){.node = node, .fd = -1, .on_open = on_open, .user = user};
    TEXT_SET(fetch->id, id);
    workers_run(workers, find_log, on_found, fetch);
}
