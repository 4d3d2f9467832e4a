/* The webhook deliveries that wait to be sent. They are kept in the catalog, so they outlast a
 * restart, and each server sends its own. `endpoint` is any text that names a receiver.
 * Thread: the event loop. */
#pragma once
#include "base/os/callback.h"

struct delivery {
    int64_t number, attempts;
    int64_t due_ms; /* by the wall clock */
    const char *id, *body;
};

/* `delivery` is borrowed, and NULL on failure or if nothing waits. */
typedef void outbox_first_fn(void *user, const struct delivery *delivery,
                             const struct error *failure);

struct catalog;
struct outbox *outbox_new(struct catalog *catalog); /* keeps `catalog` */
void outbox_free(struct outbox *outbox);

/* The delivery is due at once. Fails with ERR_LIMIT if `limit` of them wait for that endpoint. */
void outbox_add(struct outbox *outbox, const char *endpoint, const char *id, const json_t *body,
                int limit, done_fn *on_done, void *user);
/* The endpoint's delivery that is due first, which may be in the future. It stays in the outbox. */
void outbox_first(struct outbox *outbox, const char *endpoint, outbox_first_fn *on_found,
                  void *user);
/* Counts a failed attempt. */
void outbox_postpone(struct outbox *outbox, int64_t number, int64_t due_ms, done_fn *on_done,
                     void *user);
void outbox_remove(struct outbox *outbox, int64_t number, done_fn *on_done, void *user);
/* Drops the deliveries of every endpoint that is not in the array `endpoints`. */
void outbox_keep_only(struct outbox *outbox, const json_t *endpoints);
