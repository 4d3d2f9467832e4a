/* Tells the endpoints of the setting `webhooks` what happens, signed as Standard Webhooks has it.
 * Deliveries wait in the catalog, so they outlive a restart. Each endpoint gets one at a time. */
#pragma once
#include "orchestrator/server/server.h"

#define WEBHOOKS_MAX_WAITING \
    10000 /* for each endpoint; past it, new events are dropped and logged */

void webhooks_start(struct server *server);
void webhooks_session_event(struct server *server, const json_t *record,
                            const json_t *note); /* a host's "event" */
void webhooks_session_ended(struct server *server, const json_t *record);
