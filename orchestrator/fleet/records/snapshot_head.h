/* snapshot/head.json, the encrypted document that names the snapshot of the catalog from which new
 * nodes start. The records remain the truth, so a snapshot can be dropped at any time.
 *
 *   current    {name, secret, schema, sizes, sum, madeMs, followedMs}. `sizes` is by file name, and
 *              may lack the word file. Every change from before `followedMs` is in the catalog. The
 * parts are encrypted under `secret`, which is nowhere else, so without it they are noise. claim
 * {name, instance, sinceMs, isVoid} while a node makes the next one droppedMs  when `current` was
 * dropped, until there is another erased     the ids of the latest erasures that were asked for
 *
 * Blocks; for any thread. */
#pragma once
#include "orchestrator/fleet/nodes/node.h"

#define SNAPSHOT_FOLDER "snapshot/"

/* A head that is missing reads as one without content. */
bool snapshot_head_read(const struct node *node, struct signed_document *head, struct error *err);
/* As signed_document_change. No earlier version stays, and a damaged head is begun anew. */
bool snapshot_head_change(const struct node *node,
                          bool (*edit)(void *user, json_t *content, struct error *err), void *user,
                          struct signed_document *head, struct error *err);
void snapshot_head_drop_current(json_t *content); /* for an `edit` */

/* For a session whose record says that it is erased. Afterwards no snapshot that has the session
 * can be read, be it the current one, one that is being made, or a later one. */
bool snapshot_head_forget(const struct node *node, const char *id, struct error *err);

/* Moves the file `file` of the snapshot `current` between `fd` and the bucket. */
bool snapshot_head_put_file(const struct node *node, const json_t *current, const char *file,
                            int fd, struct error *err);
bool snapshot_head_get_file(const struct node *node, const json_t *current, const char *file,
                            int fd, struct error *err);
