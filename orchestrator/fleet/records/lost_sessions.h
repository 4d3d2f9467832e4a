/* Shows as lost the sessions whose node has gone before it uploaded them, and takes that back if
 * the node returns. It is each node's own view: the record is left as it is. Thread: the loop. */
#pragma once
#include "orchestrator/fleet/fleet.h"

void lost_sessions_start(struct fleet *fleet);
