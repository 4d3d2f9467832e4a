/* The WebSockets of agents: a session's connect URL, and the URLs that start a session. */
#pragma once
#include "orchestrator/http/websocket.h"
#include "orchestrator/server/api/router.h"
#include "orchestrator/server/api/session_lookup.h"
#include "orchestrator/server/sessions/starting.h"

void connect_routes_add(struct router *router, struct session_lookup lookup,
                        struct starting *starting, struct websockets *websockets);
