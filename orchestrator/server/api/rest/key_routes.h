/* The routes of API keys. */
#pragma once
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/api/router.h"

void key_routes_add(struct router *router, struct keys *keys);
