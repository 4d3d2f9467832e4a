/* The identity's extensions in the browser. Clients get to those alone that an admin has installed
 * to be driven. */
#pragma once
#include "orchestrator/session/session.h"

/* One session_step for each, once it is loaded and its worker runs. */
void extensions_load(struct session *session);
void extensions_watch(struct session *session, const char *first_tab); /* the host's CDP session */
void extensions_event(struct session *session, const struct cdp_message *event);
json_t *extensions_for_log(const struct session *session); /* NULL if there are none */

bool extensions_any_driven(const struct session *session);
/* The name of the driven extension that has this URL or origin, or NULL. */
const char *extensions_driven_at(const struct session *session, struct span url);
bool extensions_may_attach(const struct session *session, struct span target_info);

void extensions_list(struct session *session, const struct cdp_command *command,
                     struct cdp_ticket *ticket); /* Extensions.getExtensions */
