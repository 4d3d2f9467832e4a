/* For a handler whose service answers at once. */
#pragma once
#include "orchestrator/http/http_reply.h"

/* Takes `result`, and answers 200 with it. NULL is the service's failure, and gives false. */
static inline bool reply_now(struct request *request, json_t *result) {
    if (result)
        http_reply_json(request, 200, result);
    return result != NULL;
}
