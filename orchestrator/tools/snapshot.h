/* The current tab as lines of text, and the ways in which a result shows them. */
#pragma once
#include "orchestrator/tools/tool.h"

#define SNAPSHOT_DEFAULT_TOKENS 8000

/* Returns {format, lines, hidden, title} for all frames. `format` is "snapshot" or "markdown". */
json_t *snapshot_take(struct frames *frames, const char *format, struct error *err);

/* Each of these appends to the call's text. The page's own words stand between marks that say so.
 */
void snapshot_write_address(struct tool_call *call, const json_t *snapshot);
bool snapshot_write_page(struct tool_call *call, const json_t *snapshot, const char *tool,
                         int64_t page, int64_t tokens, struct error *err);
/* Returns how many of the lines fitted. */
size_t snapshot_write_lines(struct tool_call *call, const json_t *lines, size_t from,
                            int64_t tokens);
void snapshot_write_quoted(struct tool_call *call, const json_t *text, size_t limit);

void snapshot_remember(struct tool_call *call, const json_t *snapshot);
/* Waits for the page to come to rest, and says how it differs from what the agent has seen. */
bool snapshot_write_change(struct tool_call *call, struct error *err);
