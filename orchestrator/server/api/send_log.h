#pragma once
#include "orchestrator/http/http.h"

/* Answers with the whole lines of an action log after entry `after`. Takes `fd`. With `follow` they
 * go as server-sent events, until the session that the route names has ended. */
void send_log(struct request *request, int fd, int64_t after, bool follow);
bool send_log_position(const struct request *request, int64_t *after,
                       struct error *err); /* as it asks */
