/* The tools that an agent can call, and how the server hands a call to vitrine-tools. */
#pragma once
#include "base/schema.h"

#define TOOLS_SERVER_FD 3
#define TOOLS_HOST_FD 4
#define TOOLS_CALL "call" /* {tool, arguments} */
/* {text, isError, file?}, one for each call and in their order. `file` is {mimeType, data}. */
#define TOOLS_RESULT "result"

#define TOOL_CLOSE "browser_close" /* the server runs this one itself */

struct tool_definition {
    const char *name, *description;
    const struct schema *arguments;
    bool only_reads;
};

const struct tool_definition *tool_catalog_find(const char *name, struct error *err);
/* Also gives an argument the name that the tools use, if it has come under an older one. */
bool tool_catalog_check(const struct tool_definition *tool, json_t *arguments, struct error *err);
json_t *tool_catalog_list(void); /* as MCP's tools/list has them */
