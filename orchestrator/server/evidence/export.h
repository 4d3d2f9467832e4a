#pragma once
#include "orchestrator/http/http.h"

#define EXPORT_MAX_SESSIONS 10000

/* Answers with the bundle of these sealed sessions, which a confined child streams. Several get a
 * signed index. Uses request->state. */
bool export_send(struct request *request, const json_t *ids, struct error *err);
