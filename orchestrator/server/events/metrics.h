/* Counts since the server started, and GET /metrics in Prometheus's text format. */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/sessions/sessions.h"

struct metrics *metrics_new(void);
void metrics_session_started(struct server *server, const json_t *record);
/* Adds what `usage` has over the session's last. */
void metrics_note_usage(struct server *server, struct live *live, json_t *usage);
void metrics_session_ended(struct server *server, const json_t *record);

bool api_metrics(struct server *server, struct request *request, struct error *err);
