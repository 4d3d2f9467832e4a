/* The routes of an identity's stored cookies and profile versions. */
#pragma once
#include "orchestrator/server/api/router.h"
#include "orchestrator/server/profiles/profiles.h"

void profile_routes_add(struct router *router, struct profiles *profiles);
