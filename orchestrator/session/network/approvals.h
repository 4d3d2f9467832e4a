/* Requests that wait, paused inside the browser, for a person to approve them. Anything but an
 * approval in time is a denial. */
#pragma once
#include "orchestrator/session/browser/interceptor.h"
#include "orchestrator/session/browser/tabs.h"
#include "orchestrator/session/core/masking.h"
#include "orchestrator/session/core/server_channel.h"

struct approvals;
extern const struct part approvals_part;
extern const struct request_handler approvals_requests;

struct approvals_events {
    void (*on_changed)(void *user); /* a request has begun or ceased to wait */
    void (*on_approved)(void *user, const struct paused_request *paused); /* before it goes on */
};

struct approvals *approvals_new(struct session *session, struct server_channel *server,
                                const struct masking *masking, struct tabs *tabs);
void approvals_subscribe(struct approvals *approvals, const struct approvals_events *events,
                         void *user);

json_t *approvals_list(const struct approvals *approvals); /* as an approver sees them */
bool approvals_are_waiting(const struct approvals *approvals);
