/* The upload route. The server writes the body to a file unread, and the session's host parses it.
 */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/server.h"

bool api_upload_prepare(struct server *server, struct request *request, struct error *err);
bool api_upload(struct server *server, struct request *request, struct error *err);
