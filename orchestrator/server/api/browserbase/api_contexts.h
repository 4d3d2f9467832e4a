/* Browserbase's contexts, each of which is a profile of an identity that the key opens. */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/server.h"

bool api_context_create(struct server *server, struct request *request, struct error *err);
bool api_context_get(struct server *server, struct request *request, struct error *err);
bool api_context_update(struct server *server, struct request *request, struct error *err);
bool api_context_delete(struct server *server, struct request *request, struct error *err);
