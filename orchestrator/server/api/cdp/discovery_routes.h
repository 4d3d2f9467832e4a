/* Chromium's /json routes for one session. Below a connect URL, the session's token is the first
 * parameter. At the root, a client presents it like a key. */
#pragma once
#include "orchestrator/sandbox/programs.h"
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/api/connect_urls.h"
#include "orchestrator/server/api/router.h"
#include "orchestrator/server/api/session_lookup.h"

void discovery_routes_add(struct router *router, struct session_lookup lookup,
                          struct connect_urls urls, const struct keys *keys,
                          const struct sandbox_settings *sandbox);
