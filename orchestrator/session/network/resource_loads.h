/* Network.loadNetworkResource, by which a client fetches a body that the browser has not kept.
 * Chromium's own version passes the gate but no interceptor, and follows redirects unseen. So in a
 * session with rules on requests or with secrets, the host has the frame fetch the URL from its
 * isolated world instead, and takes the response as a stream. */
#pragma once
#include "orchestrator/session/browser/interceptor.h"
#include "orchestrator/session/browser/tabs.h"

struct resource_loads;
extern const struct part resource_loads_part;
extern const struct request_handler resource_loads_requests;
extern const struct command_handler resource_loads_commands;

struct resource_loads *resource_loads_new(struct session *session, const struct tabs *tabs);
