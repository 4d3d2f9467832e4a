/* Takes the agent's place in a re-run that has none. It repeats the recorded navigations and input
 * in order, and waits for the pages and writes that followed each. It logs `rerun.result` at the
 * first thing that differs, or after the last step, and then ends the session. */
#pragma once
#include "orchestrator/session/browser/dialogs.h"
#include "orchestrator/session/browser/navigations.h"
#include "orchestrator/session/rerun/replayer.h"

struct repeater;
extern const struct part repeater_part;

struct repeater *repeater_new(struct session *session, struct tabs *tabs,
                              struct navigations *navigations, struct dialogs *dialogs,
                              const struct observer *observer, struct replayer *replayer);
