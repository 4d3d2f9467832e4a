/* The upload route. The server writes the body to a file unread, and the host parses it. */
#pragma once
#include "orchestrator/server/api/router.h"
#include "orchestrator/server/sessions/uploads.h"

void upload_routes_add(struct router *router, struct uploads *uploads);
