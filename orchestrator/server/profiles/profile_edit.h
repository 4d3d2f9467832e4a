/* The one way in which anything but a session's own save reads, changes or deletes a profile: get
 * the lease, check, work on the folder off the loop, and commit. Thread: the event loop. */
#pragma once
#include "orchestrator/server/profiles/profile_table.h"
#include "orchestrator/server/profiles/profiles.h"

struct profile_edit_steps {
    /* Runs under the lease, just before the work, and false ends the edit. If the edit writes and a
     * session of this server does too, it gets that `writer`, perhaps before the lease, and must
     * return false. */
    bool (*check)(void *user, struct profile_use *writer, struct error *err);
    /* Runs on another thread, and sets *version if it makes one. Unused with PROFILE_TO_ERASE. */
    bool (*work)(void *user, int64_t *version, struct error *err);
    /* With a `version` and a `failure`, the failure is that of the store's commit. */
    void (*on_done)(void *user, int64_t version, const struct error *failure);
};

struct profile_edit {
    struct profile_folder folder;
    struct profile_access access;
    const char *origin; /* optional: a context of the identity that must exist under the lease */
    const struct profile_edit_steps *steps;
    void *user;
};

/* Copies `edit`, and keeps what it points to. A deletion first waits for a closing writer. */
void profile_edit_start(struct profiles *profiles, const struct profile_edit *edit);
