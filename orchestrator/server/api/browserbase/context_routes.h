/* The routes of Browserbase's contexts, each of which is a stored profile. */
#pragma once
#include "orchestrator/server/api/router.h"
#include "orchestrator/server/profiles/profiles.h"

void context_routes_add(struct router *router, struct profiles *profiles);
