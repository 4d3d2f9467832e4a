/* Refuses a page's request for a passkey, and says so. The full engine would open a dialog that
 * nobody can see, and that takes all input from the page. A client that has set up a virtual
 * authenticator gets no such dialog, so its pages may ask. */
#pragma once
#include "orchestrator/session/operator/prompts.h"

struct passkeys;
extern const struct part passkeys_part;
extern const struct command_handler passkeys_commands;

struct passkeys *passkeys_new(struct session *session, struct tabs *tabs, struct observer *observer,
                              struct prompts *prompts);
