/* The storage of a node in a fleet. The node works from its own data folder, and an S3 bucket holds
 * what has to outlast it. docs/fleet.md is the manual. */
#pragma once
#include "orchestrator/data/disk.h"
#include "orchestrator/data/settings.h"
#include "orchestrator/store/storage.h"

/* Keeps its arguments. Blocks. */
struct storage *fleet_open(uv_loop_t *loop, const struct settings *settings,
                           const struct data_folder *data, struct disk *disk, struct error *err);
