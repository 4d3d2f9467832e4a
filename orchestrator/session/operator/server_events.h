/* Keeps the server informed for operators: who or what waits for a person (MESSAGE_ATTENTION), the
 * log entries for which there are webhooks (MESSAGE_EVENT), and the session's use and files when
 * the server asks (MESSAGE_REPORT). A server that was away gets the first two when it is back. */
#pragma once
#include "orchestrator/session/core/usage.h"
#include "orchestrator/session/files/file_log.h"
#include "orchestrator/session/network/approvals.h"
#include "orchestrator/session/operator/takeover.h"

struct server_events;
extern const struct part server_events_part;

struct server_events *server_events_new(struct session *session, struct server_channel *server,
                                        struct usage *usage, const struct file_log *files,
                                        struct approvals *approvals, struct handoff *handoff,
                                        const struct takeover *takeover);
