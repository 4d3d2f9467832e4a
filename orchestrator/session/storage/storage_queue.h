/* Copies an origin's storage from the default context into a client's, and merges the changes back.
 * The storage tab takes one job at a time, so the work waits here and is done in the order of
 * asking. What cannot be copied or merged is logged as skipped. */
#pragma once
#include "orchestrator/session/storage/origin_table.h"
#include "orchestrator/session/storage/storage_tab.h"

struct storage_queue;

struct client_context {
    TAILQ_ENTRY(client_context) link;
    char id[CDP_ID_SIZE];
    struct origin_table origins;
    bool is_closed; /* its work that still waits is dropped */
};

/* Keeps `stored`, which is the default context's table. */
struct storage_queue *storage_queue_new(struct session *session, struct storage_tab *tab,
                                        struct origin_table *stored);
void storage_queue_free(struct storage_queue *queue);

/* These keep `context` and `state` until the work is done. */
void storage_queue_copy(struct storage_queue *queue, const struct client_context *context,
                        struct origin_state *state);
void storage_queue_merge(struct storage_queue *queue, const struct client_context *context,
                         struct origin_state *state);
/* Calls `on_turn` once the work before it is done, and never from inside this call. */
void storage_queue_then(struct storage_queue *queue, void (*on_turn)(void *user), void *user);

bool storage_queue_is_empty(const struct storage_queue *queue);
bool storage_queue_is_merging(const struct storage_queue *queue, const char *origin);
/* Merges that are not done within this time are skipped. */
void storage_queue_set_deadline(struct storage_queue *queue, int64_t ms);

void storage_queue_log_unsaved(struct storage_queue *queue, const char *origin, const char *why);
/* A sentence about the first origin that could not be saved, or NULL. */
const char *storage_queue_first_loss(const struct storage_queue *queue);
