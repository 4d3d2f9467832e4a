/* Which node erases a session that has passed its time: its own, or any once that one is gone or
 * two hours late. The same holds for finishing an erasure. Thread: the event loop. */
#pragma once
#include "orchestrator/fleet/fleet.h"

void retention_sweep(struct fleet *fleet, json_t *why); /* takes `why`, the erasure to record */
