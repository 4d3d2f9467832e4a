/* Tells whether it was a client's script or the page's own that did something. A client's script
 * has no URL, or one of the client's making. A page can run such a script too, by eval, so it
 * counts as a client's only while one of a client's scripts is running or has just run. */
#pragma once
#include "orchestrator/session/page/observer.h"

struct script_attribution;
extern const struct part script_attribution_part;
extern const struct command_handler script_attribution_commands;

struct script_attribution_events {
    /* A client's script has sent a form. The browser may have reported its request already. */
    void (*on_form_sent)(void *user, int tab, const char *key);
};

struct script_attribution *script_attribution_new(struct observer *observer);
void script_attribution_subscribe(struct script_attribution *attribution,
                                  const struct script_attribution_events *events, void *user);

/* The key of the client whose script this Runtime.StackTrace starts in, or NULL. */
const char *script_attribution_of_stack(const struct script_attribution *attribution,
                                        struct span stack);
/* The same for the form that was sent last. A submission has no stack of its own, so the stack of
 * its `formdata` event stands for it. */
const char *script_attribution_of_form(const struct script_attribution *attribution);
