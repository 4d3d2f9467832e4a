/* Copies to a full archive the entries of the log that `vitrine rerun` repeats or waits for. */
#pragma once
#include "orchestrator/session/archive/spooler.h"

void step_capture_begin(struct session *session, struct spooler *spooler);
