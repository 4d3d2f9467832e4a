/* Brings one session's record, its files in the bucket and its folder here into agreement. Each
 * step blocks, takes a struct session_sync, and can be run again after a crash. */
#pragma once
#include "base/text.h"
#include "orchestrator/s3/signed_document.h"

struct session_sync {
    struct fleet *fleet;
    char id[TEXT_NAME_SIZE];
    json_t *act; /* see upload_queue_decide; may be NULL */

    struct signed_document document;
    json_t *row, *upload; /* of the catalog; {files, seal} */
    bool decided;         /* the act is in the record */
    bool erases;          /* the second step will erase it */
    bool adopts;          /* the second step will make its folder a copy that may be dropped */
};

/* Decides the act, uploads a sealed folder, and writes the record. */
bool session_sync_write(void *settlement, struct error *err);
/* Once the audit log says so: locks or frees the files, or erases them. */
bool session_sync_carry_out(void *settlement, struct error *err);
void session_sync_clear(struct session_sync *settlement);
