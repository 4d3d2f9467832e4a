/* Chromium's /json routes for one session. The session's token is the first parameter of a route
 * below its connect URL, and is presented like a key to a route at the root. The host does the work
 * (orchestrator/session/agent/discovery_client.h). */
#pragma once
#include "orchestrator/server/api/route.h"

route_fn discovery_version, discovery_list, discovery_new, discovery_activate, discovery_close;

/* For an API key, /json/version names the socket that starts a session, and starts none itself. */
route_fn discovery_version_for_key;
route_fn discovery_version_for_either;
