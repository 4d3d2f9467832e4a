#include "orchestrator/server/access/turns.h"

#include "base/memory.h"

struct turn {
    struct request *request;
    route_fn *change;
    struct turn *next;
};

/* False if it has ended already. */
static bool begin(struct request *request, route_fn *change) {
    struct error err = {ERR_UNAUTHORIZED, "the API key has been revoked; use another"};
    if (key_role(request->key) && change(request->owner, request, &err))
        return true;
    http_reply_error(request, &err);
    return false;
}

static void drop_first(struct turn **line) {
    struct turn *first = *line;
    *line = first->next;
    free(first);
}

static void begin_first(struct turn **line) {
    while (*line && !begin((*line)->request, (*line)->change))
        drop_first(line);
}

void turns_wait(struct request *request, route_fn *change) {
    struct server *server = request->owner;
    struct turn **line = &server->data.turns, **end = line;
    if (server->fleet) {
        begin(request, change);
        return;
    }
    while (*end)
        end = &(*end)->next;
    *end = memory_new(sizeof **end);
    **end = (struct turn){request, change, NULL};
    if (end == line)
        begin_first(line);
}

void turns_end(void *request, const struct error *failure) {
    struct server *server = ((struct request *)request)->owner;
    http_reply_state(request, failure);
    if (server->fleet)
        return;
    drop_first(&server->data.turns);
    begin_first(&server->data.turns);
}
