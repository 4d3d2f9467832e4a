/* Which other nodes there are. Each writes nodes/NAME.json at intervals, and nothing is agreed on:
 * a node that is wrongly taken for gone is kept from harm by conditional writes. Thread: the loop.
 */
#pragma once
#include "orchestrator/fleet/fleet.h"

/* Writes this node's first sign of life. Blocks. */
bool peers_start(struct fleet *fleet, struct error *err);

/* Whether that data folder's node has left, has been replaced under its name, or has been silent
 * for fleet.lostSeconds in which this node could reach the bucket. False when in doubt. */
bool peers_is_gone(const struct peers *peers, const char *node, const char *instance);
