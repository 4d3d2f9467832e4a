/* The last steps of a session whose host has gone and whose profile is stored: the seal, the final
 * record, and its removal from the registry. Thread: the event loop. */
#pragma once
#include "orchestrator/server/evidence/sealing.h"
#include "orchestrator/server/sessions/registry.h"
#include "orchestrator/store/session_store.h"

struct finishing;

struct finishing *finishing_new(uv_loop_t *loop, struct registry *registry, struct sealer *sealer,
                                struct session_store *store);

/* The sealer logs `ending` if the host did not live to log its own, and likewise the array `saves`.
 * `on_stored` fires just before the session leaves the registry. */
void finishing_begin(struct finishing *finishing, struct active_session *session, json_t *ending,
                     json_t *saves, session_fn *on_stored, void *user);
/* The ending of a session whose seal failed, or NULL. The caller takes it, to try again. */
json_t *finishing_take_ending(struct finishing *finishing, const char *id);
