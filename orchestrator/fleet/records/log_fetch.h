/* Gets the action log of one sealed session: from this node's disk, or else from the bucket into a
 * file without a name. So no copy stays behind that the audit log would have to account for. */
#pragma once
#include "base/os/workers.h"
#include "orchestrator/fleet/records/session_index.h"
#include "orchestrator/store/word_index.h"

void log_fetch_begin(const struct node *node, struct workers *workers, const char *id,
                     log_opened_fn *on_open, void *user);
