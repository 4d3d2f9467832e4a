/* Gets a running session's log and video onto the disk: off the loop, once a second while they
 * change, and not at all while they do not. */
#pragma once
#include "orchestrator/session/session.h"

struct syncing *syncing_new(struct session *session);
void syncing_free(struct syncing *syncing);

void syncing_note_change(struct syncing *syncing); /* an entry was written, or a frame sent */
/* Whether `reason` is a failure that the lack of space on the disk explains. */
bool syncing_blames_disk(const struct session *session, const char *reason);
