/* Puts a node's audit log together from its segments in the bucket. Thread: the event loop. */
#pragma once
#include "orchestrator/server/api/rest/api_sessions.h"

/* Whether the request's "node" and "instance" ask for any log but this server's own. */
bool audit_copy_is_wanted(const struct request *request);
/* Runs `handler` on {log, problem, about: {node, instance, instances}}. `log` is a path in the data
 * folder, and lasts as long as the request. With a `problem`, the log may end early. */
bool audit_copy_fetch(struct request *request, session_handler *handler, struct error *err);
