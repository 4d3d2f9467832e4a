/* Reviewing flagged sessions, and learning and testing policies. */
#pragma once
#include "orchestrator/server/api/router.h"
#include "orchestrator/server/records/policy_advice.h"
#include "orchestrator/server/records/reviews.h"

void monitor_routes_add(struct router *router, struct reviews *reviews,
                        struct policy_advice *advice);
