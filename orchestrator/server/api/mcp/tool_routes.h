/* The tools and the capture of a page, for programs that do not speak MCP. */
#pragma once
#include "orchestrator/server/api/router.h"
#include "orchestrator/server/api/session_lookup.h"
#include "orchestrator/server/tools/capture.h"

void tool_routes_add(struct router *router, struct session_lookup lookup,
                     struct capture_needs needs);

json_t *tool_result_of_failure(const struct error *failure); /* a TOOLS_RESULT */
/* A TOOLS_RESULT as MCP's {content, isError}. `preface`, or NULL, goes before its text. */
json_t *tool_result_present(const json_t *result, const char *preface);
