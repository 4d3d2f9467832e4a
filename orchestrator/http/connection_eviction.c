#include "orchestrator/http/connection_eviction.h"

void eviction_init(struct eviction_list *connections) {
    *connections = (struct eviction_list){0};
    TAILQ_INIT(&connections->members);
}

void eviction_touch(struct eviction_list *connections, struct eviction_member *member) {
    if (member->present)
        TAILQ_REMOVE(&connections->members, member, link);
    connections->count += !member->present;
    member->present = true;
    TAILQ_INSERT_TAIL(&connections->members, member, link);
}

void eviction_set_held(struct eviction_list *connections, struct eviction_member *member,
                       size_t held) {
    if (!member->present)
        return;
    connections->held += held - member->held;
    member->held = held;
}

void eviction_leave(struct eviction_list *connections, struct eviction_member *member) {
    if (!member->present)
        return;
    eviction_set_held(connections, member, 0);
    TAILQ_REMOVE(&connections->members, member, link);
    connections->count--;
    member->present = false;
}

size_t eviction_count_for(const struct eviction_list *connections, const void *key) {
    const struct eviction_member *member;
    size_t count = 0;
    TAILQ_FOREACH (member, &connections->members, link)
        count += member->key == key;
    return count;
}

void *eviction_idlest(const struct eviction_list *connections) {
    const struct eviction_member *member;
    TAILQ_FOREACH (member, &connections->members, link)
        if (!member->is_served)
            return member->owner;
    return NULL;
}

void *eviction_slowest_holder(const struct eviction_list *connections) {
    const struct eviction_member *member;
    TAILQ_FOREACH (member, &connections->members, link)
        if (member->held)
            return member->owner;
    return NULL;
}
