/* Making and revoking links to a session's live view. */
#pragma once
#include "orchestrator/server/api/connect_urls.h"
#include "orchestrator/server/api/router.h"
#include "orchestrator/server/api/session_lookup.h"
#include "orchestrator/server/sessions/links.h"

void link_routes_add(struct router *router, struct session_lookup lookup, struct connect_urls urls,
                     struct links *links);
