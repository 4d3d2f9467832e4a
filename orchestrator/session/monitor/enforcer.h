/* Asks the detectors about each request, connection and WebSocket message, and does what the
 * policy's `monitor` says about a finding. Only a request can wait for approval, so `approve`
 * refuses a connection or a message. */
#pragma once
#include "orchestrator/session/monitor/data_flow.h"
#include "orchestrator/session/monitor/unusual.h"
#include "orchestrator/session/network/approvals.h"

struct enforcer;
extern const struct part enforcer_part;
extern const struct request_handler enforcer_requests;

struct enforcer *enforcer_new(struct session *session, struct session_gate *gate,
                              struct approvals *approvals, struct data_flow *data_flow,
                              struct unusual *unusual, struct quarantine *quarantine);
