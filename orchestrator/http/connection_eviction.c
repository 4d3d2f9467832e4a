#include "orchestrator/http/connection_eviction.h"

void connection_eviction_init(struct connection_eviction *crowd) {
    *crowd = (struct connection_eviction){0};
    TAILQ_INIT(&crowd->members);
}

void connection_eviction_note_progress(struct connection_eviction *crowd,
                                       struct connection_eviction_member *member) {
    if (member->present)
        TAILQ_REMOVE(&crowd->members, member, link);
    crowd->count += !member->present;
    member->present = true;
    TAILQ_INSERT_TAIL(&crowd->members, member, link);
}

void connection_eviction_note_held(struct connection_eviction *crowd,
                                   struct connection_eviction_member *member, size_t held) {
    if (!member->present)
        return;
    crowd->held += held - member->held;
    member->held = held;
}

void connection_eviction_leave(struct connection_eviction *crowd,
                               struct connection_eviction_member *member) {
    if (!member->present)
        return;
    connection_eviction_note_held(crowd, member, 0);
    TAILQ_REMOVE(&crowd->members, member, link);
    crowd->count--;
    member->present = false;
}

size_t connection_eviction_count_for(const struct connection_eviction *crowd, const void *key) {
    const struct connection_eviction_member *member;
    size_t count = 0;
    TAILQ_FOREACH (member, &crowd->members, link)
        count += member->key == key;
    return count;
}

void *connection_eviction_idlest(const struct connection_eviction *crowd) {
    const struct connection_eviction_member *member;
    TAILQ_FOREACH (member, &crowd->members, link)
        if (!member->is_served)
            return member->owner;
    return NULL;
}

void *connection_eviction_slowest_holder(const struct connection_eviction *crowd) {
    const struct connection_eviction_member *member;
    TAILQ_FOREACH (member, &crowd->members, link)
        if (member->held)
            return member->owner;
    return NULL;
}
