/* `vitrine doctor --containment`: tries the walls of each tier that this machine has, prints the
 * outcome, and writes it as a report with a signature in minisign's format. */
#pragma once
#include "orchestrator/cli/command.h"
#include "orchestrator/data/settings.h"

#define CONTAINMENT_REPORT "containment.json" /* unless --report names another file */

bool containment_report(const struct invocation *call, const struct settings *settings,
                        struct error *err);
