/* Loads one page in a session of its own, and returns it once that session is sealed.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/server/sessions/starting.h"
#include "orchestrator/server/tools/tool_runner.h"

struct capture_needs {
    struct starting *starting;
    struct tool_runner *runner;
};

/* `body` is that of POST /v1/capture, not yet checked. The result is {sessionId, mimeType, data}.
 * If this returns false, the callback does not fire. */
bool capture_begin(struct capture_needs needs, struct principal *principal, json_t *body,
                   result_fn *on_captured, void *user, struct error *err);
