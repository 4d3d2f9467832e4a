/* Watching a session that runs. Each viewer gets a vitrine-live of its own, which talks to the
 * session's host; the server passes RFB and pictures on unread. */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/server.h"

bool api_vnc(struct server *server, struct request *request, struct error *err);
bool api_screen(struct server *server, struct request *request, struct error *err);
