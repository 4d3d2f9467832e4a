/* Network.loadNetworkResource, with which clients fetch a body that the browser has not kept.
 * Chromium's own passes the gate but no interceptor, and follows redirects unseen. So a session
 * with rules on requests or with secrets has the frame fetch the URL in the host's world instead,
 * and takes the response as a stream. */
#pragma once
#include "orchestrator/session/session.h"

struct resource_loads *resource_loads_new(struct session *session);
void resource_loads_free(struct resource_loads *loads);

void resource_loads_start(struct session *session, const struct cdp_command *command,
                          struct cdp_ticket *ticket);
/* Whether a paused request or response is part of such a load. */
bool resource_loads_own(const struct resource_loads *loads, const json_t *paused);
void resource_loads_take(struct resource_loads *loads, json_t *paused); /* its response */

/* Those streams belong to the host's session, so IO.read and IO.close are sent there. */
bool resource_loads_divert(const struct resource_loads *loads, const struct cdp_command *command);
void resource_loads_use_stream(struct session *session, const struct cdp_command *command,
                               struct cdp_ticket *ticket);
