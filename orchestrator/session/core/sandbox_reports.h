/* Takes what the sandbox reports. A system call that its filter refused becomes an entry at once,
 * and its repeats are counted into later ones. What a guest uses goes to the watchdog. */
#pragma once
#include "orchestrator/session/core/watchdog.h"

struct sandbox_reports;
extern const struct part sandbox_reports_part;

struct sandbox_reports *sandbox_reports_new(struct session *session, struct watchdog *watchdog);
void sandbox_reports_take(struct sandbox_reports *reports, struct report report,
                          bool is_from_guest);
