/* The routes of an identity's secrets. */
#pragma once
#include "orchestrator/server/access/secret_service.h"
#include "orchestrator/server/api/router.h"

void secret_routes_add(struct router *router, struct secret_service *secrets);
