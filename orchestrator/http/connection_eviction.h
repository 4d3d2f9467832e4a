/* Chooses whom to drop when connections, or the memory that they hold, run short: those that have
 * gone longest without getting anywhere. So slow peers cannot keep others out. No I/O. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

struct connection_eviction_member {
    TAILQ_ENTRY(connection_eviction_member) link;
    void *owner;
    const void *key; /* whose request it carries; NULL while that is not known */
    size_t held;     /* bytes */
    bool present, is_served;
};

struct connection_eviction {
    TAILQ_HEAD(, connection_eviction_member) members;
    size_t count, held;
};

void connection_eviction_init(struct connection_eviction *crowd);
void connection_eviction_note_progress(struct connection_eviction *crowd,
                                       struct connection_eviction_member *member); /* also joins */
void connection_eviction_note_held(struct connection_eviction *crowd,
                                   struct connection_eviction_member *member, size_t held);
void connection_eviction_leave(struct connection_eviction *crowd,
                               struct connection_eviction_member *member); /* it may have left */

size_t connection_eviction_count_for(const struct connection_eviction *crowd, const void *key);
/* Each returns an owner, or NULL. */
void *connection_eviction_idlest(
    const struct connection_eviction *crowd); /* among those that are not being served */
void *connection_eviction_slowest_holder(const struct connection_eviction *crowd);
