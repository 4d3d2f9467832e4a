/* The service for stored profiles, which the other modules of this folder take as their first
 * argument. It removes the profiles of an identity when that is deleted, and takes from the
 * identity's sessions the right to save. Thread: the event loop. */
#pragma once
#include "orchestrator/data/audit_log.h"
#include "orchestrator/server/access/identities.h"
#include "orchestrator/store/profile_store.h"

struct profiles_events {
    /* A profile may have a new latest version, or its writer has let go of it. */
    void (*on_profile_released)(void *user);
};

struct profiles;

/* `live_fd` is the folder that holds each running session's folder. Keeps its arguments. */
struct profiles *profiles_new(uv_loop_t *loop, struct profile_store *store,
                              struct identities *identities, struct audit_log *audit, int live_fd);
void profiles_subscribe(struct profiles *profiles, const struct profiles_events *events,
                        void *user);
