/* Tells the endpoints of the setting `webhooks` what happens in sessions, signed as Standard
 * Webhooks has it. Deliveries wait in the outbox, so they outlive a restart. Each endpoint gets one
 * at a time. Thread: the event loop. */
#pragma once
#include "orchestrator/data/settings.h"
#include "orchestrator/server/sessions/registry.h"
#include "orchestrator/store/outbox.h"

/* Call it before recovery, which ends sessions too. `authority` is the server's HOST:PORT, to which
 * the events link unless the setting publicUrl is given. */
void webhooks_start(uv_loop_t *loop, const struct settings *settings, const char *authority,
                    struct outbox *outbox, struct registry *registry);
