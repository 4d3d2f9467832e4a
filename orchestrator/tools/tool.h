/* One call of a tool. orchestrator/wire/tool_catalog.c has the arguments, which the server has
 * checked. */
#pragma once
#include "orchestrator/tools/frames.h"

#define TOOL_TEXT_LIMIT (16 << 20)

/* What the agent has been shown of the page, against which a change is told. */
struct seen {
    json_t *lines;
    int64_t document;
    json_t *paged; /* the snapshot that is being read page by page, with its `format`; or NULL */
};

struct tool_call {
    struct browser *browser;
    struct frames *frames;
    struct seen *seen;
    const json_t *arguments;
    struct bytes text; /* of the result */
    json_t *file;      /* {mimeType, data}, if the result has one */
};

struct tool {
    const char *name;
    bool (*run)(struct tool_call *call, struct error *err);
    bool changes_page; /* its result then says what changed */
};

/* Each ends with an empty row. */
extern const struct tool input_tools[], navigation_tools[], reading_tools[];
