/* Gets a running session's log and video onto the disk: off the loop, once a second while they
 * change, and not at all while they do not. */
#pragma once
#include "orchestrator/session/session.h"

struct syncing *syncing_new(struct session *session);
void syncing_free(struct syncing *syncing);

void syncing_note_change(struct syncing *syncing); /* an entry was written, or a frame sent */
/* Whether `reason` is a failure that the lack of space on the disk explains. */
bool syncing_blames_disk(const struct session *session, const char *reason);
/* On a full disk the server gives up some of its reserve when it hears that a session is ending.
 * Calls `on_room` once it has, or after 5 s; with room to spare, before returning. */
void syncing_await_room(struct syncing *syncing, void (*on_room)(void *session));
