/* Gives each table of routes the services that its handlers call. */
#pragma once
#include "orchestrator/http/websocket.h"
#include "orchestrator/server/api/router.h"
#include "orchestrator/server/services.h"

struct router *routes_build(const struct services *all, struct websockets *websockets);
