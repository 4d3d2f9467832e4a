/* Chooses whom to drop when connections, or the memory that they hold, run short: those that have
 * gone longest without getting anywhere. So slow peers cannot keep others out. No I/O. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

struct crowd_member {
    TAILQ_ENTRY(crowd_member) link;
    void *owner;
    const void *key; /* whose request it carries; NULL while that is not known */
    size_t held;     /* bytes */
    bool present, is_served;
};

struct crowd {
    TAILQ_HEAD(, crowd_member) members;
    size_t count, held;
};

void crowd_init(struct crowd *crowd);
void crowd_note_progress(struct crowd *crowd, struct crowd_member *member); /* also joins */
void crowd_note_held(struct crowd *crowd, struct crowd_member *member, size_t held);
void crowd_leave(struct crowd *crowd, struct crowd_member *member); /* it may have left */

size_t crowd_count_for(const struct crowd *crowd, const void *key);
/* Each returns an owner, or NULL. */
void *crowd_idlest(const struct crowd *crowd); /* among those that are not being served */
void *crowd_slowest_holder(const struct crowd *crowd);
