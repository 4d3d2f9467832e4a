/* A discovery request, such as /json/list, runs as a client that sends one command. So the rules,
 * the log and a takeover apply to it as to any other client. The server gives the command as
 * {method, params}. */
#pragma once
#include "orchestrator/session/browser/tabs.h"

void discovery_client_run(const json_t *command, struct cdp_client *client);
/* Turns a CDP message for that client into MESSAGE_ANSWER, or NULL if it is an event. The result of
 * Target.getTargets becomes the list of targets that a client may attach to, the tab on show first.
 */
json_t *discovery_client_answer(const struct tabs *tabs, const json_t *command,
                                const struct span *parts, size_t count);
