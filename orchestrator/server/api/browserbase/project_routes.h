/* Browserbase's projects, each of which is an identity. */
#pragma once
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/api/router.h"
#include "orchestrator/server/records/records.h"

void project_routes_add(struct router *router, const struct identities *identities,
                        struct records *records, int64_t max_sessions);
