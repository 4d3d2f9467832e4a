/* The routes that show the whole fleet. Thread: the event loop. */
#pragma once
#include "orchestrator/fleet/fleet.h"
#include "orchestrator/http/http.h"

bool api_nodes(struct server *server, struct request *request, struct error *err);

/* Answers GET /v1/sessions from the catalog, set right by what the other nodes say of the
 * sessions that they run, since the catalog learns of those late. */
void overview_list_sessions(struct fleet *fleet, struct request *request);
