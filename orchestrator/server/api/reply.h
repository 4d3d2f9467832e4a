/* Ties a request to the service that works on it. */
#pragma once
#include "base/os/callback.h"
#include "orchestrator/server/sessions/starting.h"

/* These answer the request `user` with what a service reports, or with its failure. */
result_fn reply_ok;      /* 200, with the result as JSON */
result_fn reply_created; /* 201 */

struct request;
/* Cancels `start` if the client leaves. Its callback must answer the request, or else first clear
 * request->on_abandoned. */
void reply_await_start(struct request *request, struct start *start);
