/* Downloads. The browser saves them in the sandbox; the host copies each finished one into the
 * session's folder, hashes and logs it, and only then tells clients that it is complete. The host
 * alone sets the browser's download behaviour: a client's own would be undone when it left. */
#pragma once
#include "orchestrator/session/session.h"

struct downloads *downloads_new(struct session *session);
void downloads_free(struct downloads *downloads);

/* For one browser context, or the default one if `context` is NULL. */
void downloads_govern(struct downloads *downloads, const char *context, bool wanted);
bool downloads_event(struct downloads *downloads, const struct cdp_message *event);
/* Logs those in flight as cut off. The session's end waits for those being copied. */
void downloads_stop(struct downloads *downloads);
