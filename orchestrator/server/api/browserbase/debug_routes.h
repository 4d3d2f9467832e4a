/* Browserbase's debug URLs: where to watch a running session, and its sockets. */
#pragma once
#include "orchestrator/server/api/connect_urls.h"
#include "orchestrator/server/api/router.h"
#include "orchestrator/server/api/session_lookup.h"
#include "orchestrator/server/sessions/links.h"

void debug_routes_add(struct router *router, struct session_lookup lookup, struct connect_urls urls,
                      struct links *links);
