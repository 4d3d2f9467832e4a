/* Watching a session that runs. Each viewer gets a vitrine-live of its own, which talks to the
 * session's host. The server passes RFB and pictures on unread. */
#pragma once
#include "orchestrator/data/audit_log.h"
#include "orchestrator/http/websocket.h"
#include "orchestrator/server/api/router.h"
#include "orchestrator/server/api/session_lookup.h"

void viewer_routes_add(struct router *router, struct session_lookup lookup,
                       struct websockets *websockets, struct audit_log *audit, uid_t sandbox_uid);
