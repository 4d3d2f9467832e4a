/* Seals a session whose host has gone: a confined child makes the bag, the server signs its tag
 * manifest, and the folder moves from live/ to sessions/. Any step can be run again after a crash.
 */
#pragma once
#include "orchestrator/server/server.h"

/* `request` is seal_prepare's. `on_done` fires once, never from inside this call; its `session` is
 * the content of data/session.json, and NULL on failure. */
void sealing_start(struct server *server, const char *id, const json_t *request,
                   void (*on_done)(void *user, const json_t *session, const struct error *failure),
                   void *user);
