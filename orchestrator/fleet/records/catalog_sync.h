/* Keeps the catalog up with the records that other nodes write: by their markers each second, and
 * by listing every record once a day, or when markers may have been missed. Thread: the loop. */
#pragma once
#include "orchestrator/fleet/fleet.h"

bool catalog_sync_start(struct fleet *fleet, struct error *err); /* blocks */
