/* Which revocations and deletions have had their effect on this node. settings.json numbers them,
 * and endings.json in the data folder, {formatVersion, endings}, says how far this node has come.
 * So a node that was down still ends the sessions and removes the profiles that it should have.
 * Thread: the event loop. */
#pragma once
#include "base/os/loop.h"
#include "orchestrator/store/config_store.h"

struct endings {
    int data_fd;
    struct serial *disk_work;
    int64_t seen; /* -1 on a node that has never read settings.json */
};

/* Both block. The second comes once the node has read the document. */
bool endings_load(struct endings *endings, int data_fd, struct serial *disk_work,
                  struct error *err);
bool endings_begin(struct endings *endings, const json_t *content, struct error *err);

/* Emits the store's events for those that this node has not seen. */
void endings_emit(struct endings *endings, struct config_store *store);
