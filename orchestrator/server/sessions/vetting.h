/* Starts no session on a browser that lacks a safeguard which it needs (sandbox/safeguards.h). An
 * engine is tried when a session first needs that, and the verdict holds until the browser's file
 * or vitrine-host changes. Thread: the event loop. */
#pragma once
#include "orchestrator/server/server.h"

enum vetting_state { VETTING_REFUSED, VETTING_PASSED, VETTING_UNDER_WAY };

struct vetting *vetting_new(struct server *server);

/* After VETTING_UNDER_WAY, `on_tried` fires once; ask again then, unless it has a failure. */
enum vetting_state vetting_ask(struct vetting *vetting, const json_t *terms,
                               void (*on_tried)(void *user, const struct error *failure),
                               void *user, struct error *err);
