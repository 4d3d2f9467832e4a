#include "orchestrator/server/crowd.h"

void crowd_init(struct crowd *crowd) {
    *crowd = (struct crowd){0};
    TAILQ_INIT(&crowd->members);
}

void crowd_note_progress(struct crowd *crowd, struct crowd_member *member) {
    if (member->present)
        TAILQ_REMOVE(&crowd->members, member, link);
    crowd->count += !member->present;
    member->present = true;
    TAILQ_INSERT_TAIL(&crowd->members, member, link);
}

void crowd_note_held(struct crowd *crowd, struct crowd_member *member, size_t held) {
    if (!member->present)
        return;
    crowd->held += held - member->held;
    member->held = held;
}

void crowd_leave(struct crowd *crowd, struct crowd_member *member) {
    if (!member->present)
        return;
    crowd_note_held(crowd, member, 0);
    TAILQ_REMOVE(&crowd->members, member, link);
    crowd->count--;
    member->present = false;
}

size_t crowd_count_for(const struct crowd *crowd, const void *key) {
    const struct crowd_member *member;
    size_t count = 0;
    TAILQ_FOREACH (member, &crowd->members, link)
        count += member->key == key;
    return count;
}

void *crowd_idlest(const struct crowd *crowd) {
    const struct crowd_member *member;
    TAILQ_FOREACH (member, &crowd->members, link)
        if (!member->is_served)
            return member->owner;
    return NULL;
}

void *crowd_slowest_holder(const struct crowd *crowd) {
    const struct crowd_member *member;
    TAILQ_FOREACH (member, &crowd->members, link)
        if (member->held)
            return member->owner;
    return NULL;
}
