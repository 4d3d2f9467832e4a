#include "orchestrator/server/api/reply.h"

#include "orchestrator/http/http_reply.h"

static void reply(struct request *request, int status, json_t *result,
                  const struct error *failure) {
    if (failure)
        http_reply_error(request, failure);
    else
        http_reply_json(request, status, json_incref(result));
}

void reply_ok(void *user, json_t *result, const struct error *failure) {
    reply(user, 200, result, failure);
}

void reply_created(void *user, json_t *result, const struct error *failure) {
    reply(user, 201, result, failure);
}

static void on_abandoned(void *start) {
    starting_cancel(start);
}

void reply_await_start(struct request *request, struct start *start) {
    request->on_abandoned = on_abandoned;
    request->abandoned_user = start;
    if (http_is_gone(request))
        starting_cancel(start);
}
