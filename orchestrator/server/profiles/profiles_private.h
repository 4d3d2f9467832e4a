/* The service's state, for the modules of this folder alone. */
#pragma once
#include "base/subscribers.h"
#include "orchestrator/data/audit_log.h"
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/profiles/profile_table.h"

struct profiles {
    uv_loop_t *loop;
    struct profile_store *store;
    struct identities *identities;
    struct audit_log *audit;
    int live_fd;
    struct profile_table table;
    struct subscribers subscribers; /* of struct profiles_events */
};
