/* Browserbase's debug URLs: where to watch a running session, and its sockets. */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/server.h"

bool api_debug(struct server *server, struct request *request, struct error *err);
