/* Runs tools in sessions. A session gets its vitrine-tools at the first call.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/server/sessions/registry.h"
#include "orchestrator/wire/tool_catalog.h"

struct tool_runner;

struct tool_runner *tool_runner_new(struct registry *registry, uid_t sandbox_uid);

/* `arguments` have been checked, and are borrowed. The result is a TOOLS_RESULT, also if the tool
 * has failed. A `failure` means that it could not be run. */
void tool_runner_call(struct tool_runner *runner, const struct principal *principal,
                      struct active_session *session, const char *tool, json_t *arguments,
                      result_fn *on_result, void *user);
