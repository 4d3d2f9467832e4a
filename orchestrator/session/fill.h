/* Vitrine.fillSecret: types a secret into the focused field of a tab, if that field's frame is of
 * one of the secret's origins. */
#pragma once
#include "orchestrator/session/session.h"

void fill_secret(struct session *session, const struct cdp_command *command,
                 struct cdp_ticket *ticket);
