/* The routes that start, show, list and end sessions. */
#pragma once
#include "orchestrator/server/api/connect_urls.h"
#include "orchestrator/server/api/router.h"
#include "orchestrator/server/api/session_lookup.h"
#include "orchestrator/server/records/reruns.h"
#include "orchestrator/server/sessions/operators.h"

void session_routes_add(struct router *router, struct session_lookup lookup,
                        struct connect_urls urls, struct starting *starting,
                        struct operators *operators, struct reruns *reruns);
