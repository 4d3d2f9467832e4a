/* Puts the jar's cookies into the browser: as many as fit when a context is new, and the others
 * before a request goes to their host. A callback fires once, perhaps before the call returns. */
#pragma once
#include "orchestrator/session/session.h"

void cookie_loading_fill(struct jar *jar, const char *context, void (*on_done)(void *user),
                         void *user);
/* For each host in the array `hosts`, in every context. */
void cookie_loading_serve(struct jar *jar, const json_t *hosts, void (*on_done)(void *user),
                          void *user);
/* Given each event of the host's own. If it pauses a request whose cookies have to go in first, it
 * returns true, and passes the event to `resume` once they are there. */
bool cookie_loading_holds(struct jar *jar, const struct cdp_message *event,
                          void (*resume)(struct session *, const struct cdp_message *));
/* The host of `request.url` in the parameters of Fetch.requestPaused, as a cookie's domain has it.
 */
json_t *cookie_loading_host(struct span paused);
