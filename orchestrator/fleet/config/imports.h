/* What a node does about the single servers that `vitrine fleet import` has moved into its fleet.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/data/audit_log.h"

/* `imports` is that member of the fleet's document, or NULL. The node trusts each server's signing
 * keys, and writes one audit entry for each import, because the command has no log of its own.
 * Whatever fails is tried again at the next call. */
void imports_accept(const json_t *imports, const struct data_folder *data, struct audit_log *audit);
