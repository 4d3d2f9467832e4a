/* What happens inside pages, in human terms, whichever client or script does it: clicks, keys,
 * choices, submissions, dialogs and errors. observer.js reports the first three from an isolated
 * world. Clients are not told of that world, and may not name it. */
#pragma once
#include "orchestrator/session/session.h"

/* A pen's angle, which no mouse has, tells the script that the pointer is a person's. */
#define OBSERVER_PERSON_TWIST 1

struct observer *observer_new(struct session *session);
void observer_free(struct observer *observer);

void observer_attach(struct observer *observer,
                     const char *cdp_session); /* before its first script */
void observer_detach(struct observer *observer, const char *target);
/* Runs `expression` in the isolated world of each of a target's frames. */
void observer_evaluate(const struct observer *observer, const char *target, const char *expression);
/* For an event on the host's session with a target. */
void observer_event(struct observer *observer, const char *target, int tab,
                    const struct cdp_message *event);
json_t *observer_describe(const struct session *session, int tab,
                          const json_t *report); /* {tab, role, name} */

bool observer_admit(const struct observer *observer, const struct cdp_command *command,
                    struct error *err);
bool observer_hides(const struct observer *observer, const struct cdp_message *event);
