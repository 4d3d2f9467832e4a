/* Takes up the sessions that are not sealed: at start-up, and again when a full disk has room or
 * storage finds one that a power cut had hidden. Thread: the event loop. */
#pragma once
#include "orchestrator/server/sessions/capacity.h"
#include "orchestrator/server/sessions/lifecycle.h"

struct recovery_needs {
    const struct data_folder *data;
    struct disk *disk;
    struct session_store *store;
    const struct identities *identities;
    struct registry *registry;
    const struct capacity *capacity;
    const struct hosts *hosts;
    struct lifecycle *lifecycle;
};

/* Rejoins the hosts of an earlier server, begins to seal what has ended meanwhile, and removes what
 * that server's pool left. Call it after storage has started and before the loop runs. Blocks. */
bool recovery_start(struct recovery_needs needs, struct error *err);
