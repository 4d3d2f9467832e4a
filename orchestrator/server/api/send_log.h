/* Answers with the whole lines of an action log, or of the audit log. */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/records/records.h"

/* The seq of the entry after which the request wants the log; 0 for all of it. */
bool send_log_position(const struct request *request, int64_t *after, struct error *err);

/* Takes `fd`. Unless `followed` is NULL, the lines go as server-sent events, for as long as the
 * session that the route names is open there. */
void send_log(struct request *request, int fd, int64_t after, const struct records *followed);
