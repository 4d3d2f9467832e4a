/* Puts imported localStorage into the browser before the session starts. Only a page of an origin
 * can write its storage, so the first tab visits each, with the host supplying an empty page. The
 * gate is still shut, and nothing is recorded yet. */
#pragma once
#include "orchestrator/session/session.h"

void seeding_start(struct session *session, json_t *origins); /* the session's start waits for it */
bool seeding_event(struct session *session, const struct cdp_message *event);
