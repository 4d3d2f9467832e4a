/* Those who want to hear of a module's events. The module declares a struct of callbacks, and each
 * subscriber fills in the ones that it needs. A subscription lasts as long as the module. */
#pragma once
#include <stddef.h>

#define SUBSCRIBERS_MAX 24

struct subscribers { /* starts zeroed */
    struct {
        const void *events;
        void *user;
    } list[SUBSCRIBERS_MAX];
    size_t count;
};

/* Keeps `events` and `user`. Subscribers are called in the order in which they were added. */
void subscribers_add(struct subscribers *subscribers, const void *events, void *user);

/* Calls `callback` of each subscriber's `struct type`, with its `user` before the arguments. */
#define SUBSCRIBERS_EMIT(subscribers, type, callback, ...)                     \
    for (size_t each_ = 0; each_ < (subscribers)->count; each_++) {            \
        const struct type *events_ = (subscribers)->list[each_].events;        \
        if (events_->callback)                                                 \
            events_->callback((subscribers)->list[each_].user, ##__VA_ARGS__); \
    }
