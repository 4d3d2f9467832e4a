/* Keeps the mouse of sandbox/arguments.c and a client's touch emulation from undoing each other.
 * Chromium takes that mouse from its command line whenever a page gets new preferences, even over
 * an emulation, and forgets it when told to end one, even if there was none. */
#pragma once
#include "orchestrator/session/session.h"

struct touch *touch_new(struct session *session);
void touch_free(struct touch *touch);

/* Emulation.setTouchEmulationEnabled */
void touch_set(struct session *session, const struct cdp_command *command,
               struct cdp_ticket *ticket);
/* For each command, and each reply. A screenshot beyond the viewport sets new
 * preferences before and after it. */
void touch_note_command(struct touch *touch, const char *method);
void touch_note_reply(struct touch *touch, const char *method);
