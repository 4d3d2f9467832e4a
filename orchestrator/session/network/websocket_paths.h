/* Tells the gate whether a WebSocket inside TLS may go on, where that depends on its path. Pages
 * and workers report each WebSocket's URL to the host. But nothing ties a report to a connection,
 * and Chromium may give a connection that was made for one WebSocket to another. So a connection
 * goes on only if no refused WebSocket to its host has existed at any time since it was let in. */
#pragma once
#include "identity/gate/gate.h"
#include "orchestrator/session/network/request_policy.h"

struct websocket_paths;
extern const struct part websocket_paths_part;

struct websocket_paths *websocket_paths_new(const struct request_policy *policy);

/* May turn `verdict` into a refusal. Call it after report_flush, with that one's outcome. */
void websocket_paths_judge(struct websocket_paths *paths, struct gate_question *question,
                           bool has_heard_all, struct egress_verdict *verdict);
