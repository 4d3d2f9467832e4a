/* Everything that a server stores, behind four interfaces. server.c chooses the backend once, at
 * its start: store/local/ or fleet/. No other code asks which one it has.
 *
 * In every interface, a callback fires once, on the loop, and never from inside the call that it
 * was given to. A backend reaches the code above it only through the events that it emits. */
#pragma once
#include "orchestrator/data/audit_log.h"
#include "orchestrator/store/cluster.h"
#include "orchestrator/store/config_store.h"
#include "orchestrator/store/outbox.h"
#include "orchestrator/store/profile_store.h"
#include "orchestrator/store/session_store.h"

struct storage {
    struct audit_log *audit;
    struct outbox *outbox;
    struct config_store *config;
    struct profile_store *profiles;
    struct session_store *sessions;
    struct cluster *cluster;
    /* Once the server has its port and its services have subscribed, and before it takes up its
     * sessions again. `authority` is the HOST:PORT at which it listens. Blocks. */
    bool (*start)(struct storage *storage, const char *authority, struct error *err);
};
