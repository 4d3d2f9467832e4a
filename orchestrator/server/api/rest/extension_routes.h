/* The routes of an identity's extensions. */
#pragma once
#include "orchestrator/server/access/extension_service.h"
#include "orchestrator/server/api/router.h"

void extension_routes_add(struct router *router, struct extension_service *extensions);
