/* Chooses whom to drop when connections, or the memory that they hold, run short: those that have
 * gone longest without getting anywhere. So slow peers cannot keep others out. No I/O. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

struct eviction_member {
    TAILQ_ENTRY(eviction_member) link;
    void *owner;
    const void *key; /* whose request it carries; NULL while that is not known */
    size_t held;     /* bytes */
    bool present, is_served;
};

struct eviction_list {
    TAILQ_HEAD(, eviction_member) members;
    size_t count, held;
};

void eviction_init(struct eviction_list *connections);
void eviction_touch(struct eviction_list *connections,
                    struct eviction_member *member); /* also joins */
void eviction_set_held(struct eviction_list *connections, struct eviction_member *member,
                       size_t held);
void eviction_leave(struct eviction_list *connections,
                    struct eviction_member *member); /* it may have left */

size_t eviction_count_for(const struct eviction_list *connections, const void *key);
/* Each returns an owner, or NULL. */
void *eviction_idlest(
    const struct eviction_list *connections); /* among those that are not being served */
void *eviction_slowest_holder(const struct eviction_list *connections);
