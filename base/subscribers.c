#include "base/subscribers.h"

#include <assert.h>

void subscribers_add(struct subscribers *subscribers, const void *events, void *user) {
    assert(subscribers->count < SUBSCRIBERS_MAX);
    subscribers->list[subscribers->count].events = events;
    subscribers->list[subscribers->count++].user = user;
}
