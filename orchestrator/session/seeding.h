/* Puts imported localStorage and IndexedDB into the default context before the session starts. The
 * gate is still shut, and nothing is recorded yet. */
#pragma once
#include "orchestrator/session/session.h"

void seeding_start(struct session *session, json_t *origins); /* the session's start waits for it */
