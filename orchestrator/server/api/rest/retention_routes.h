/* The routes that set and lift legal holds, and erase sessions. */
#pragma once
#include "orchestrator/server/api/router.h"
#include "orchestrator/server/records/retention.h"

void retention_routes_add(struct router *router, struct retention *retention);
