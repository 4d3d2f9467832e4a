/* The console's files, which are built into the server, and the sentences that it shares with
 * reports. */
#pragma once
#include "orchestrator/server/api/router.h"

void console_routes_add(struct router *router, const json_t *frame_origins);
