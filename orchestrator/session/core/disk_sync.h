/* Gets a running session's log and video onto the disk. It syncs them off the loop, once a second
 * while they change, and not at all while they do not. */
#pragma once
#include "orchestrator/session/core/parts.h"
#include "orchestrator/session/core/state.h"

struct disk_sync;
extern const struct part disk_sync_part;

struct disk_sync *disk_sync_new(struct session *session);
/* For a frame that was sent to the recorder. It hears of log entries by itself. */
void disk_sync_note_change(struct disk_sync *sync);
