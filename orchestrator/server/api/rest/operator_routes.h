/* The routes by which a person steps in: control and approvals. */
#pragma once
#include "orchestrator/server/api/router.h"
#include "orchestrator/server/api/session_lookup.h"
#include "orchestrator/server/sessions/operators.h"

void operator_routes_add(struct router *router, struct session_lookup lookup,
                         struct operators *operators);
