/* The routes of identities and their policies. */
#pragma once
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/api/router.h"

void identity_routes_add(struct router *router, struct identities *identities);
