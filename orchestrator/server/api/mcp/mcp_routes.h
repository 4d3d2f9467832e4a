/* POST and DELETE /mcp. */
#pragma once
#include "orchestrator/server/api/router.h"
#include "orchestrator/server/tools/tool_browsers.h"
#include "orchestrator/server/tools/tool_runner.h"

void mcp_routes_add(struct router *router, const struct registry *registry,
                    struct tool_browsers *browsers, struct tool_runner *runner);
