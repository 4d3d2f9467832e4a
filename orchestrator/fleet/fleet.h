/* A server as one node of a fleet; docs/fleet.md. server->fleet is NULL on a server that stands
 * alone. A node works from its own data folder, and the bucket holds what has to outlast it.
 * Thread: the event loop. The fields above the parts never change, so any thread may read them. */
#pragma once
#include "orchestrator/s3/bucket.h"
#include "orchestrator/server/server.h"

struct fleet {
    struct server *server;
    struct bucket *bucket;
    char node[32];
    char instance[17]; /* of the data folder: a node that comes back with an empty disk has another
                        */
    bool is_new;       /* this process made the instance */

    struct peers *peers;              /* peers.h */
    struct shared *shared;            /* shared.h */
    struct packages *packages;        /* packages.h */
    struct leases *leases;            /* leases.h */
    _Atomic int64_t audit_sent_bytes; /* of this node's audit log, to the bucket */
    struct archive *archive;          /* archive.h */

    struct forwarding *forwarding; /* forwarding.h */
    struct peer_sessions *roster;  /* roster.h */
};

/* Before keys and identities are loaded. Blocks. Does nothing without the setting "fleet". */
bool fleet_open(struct server *server, struct error *err);
/* Once the port is known, and before sessions are taken up again. Blocks. Accepts NULL. */
bool fleet_start(struct fleet *fleet, struct error *err);
bool fleet_may_admit(const struct fleet *fleet, struct error *err); /* accepts NULL */
size_t fleet_count_unsent(const struct fleet *fleet);
/* Once every session is sealed: uploads what is left, for at most fleet.uploadSeconds, and leaves.
 */
void fleet_leave(struct fleet *fleet, void (*on_left)(void *user, bool whole), void *user);

/* Only a node of this fleet can make it. `purpose` keeps one use apart from another. Any thread. */
struct digest fleet_mac(const struct fleet *fleet, const char *purpose, struct span content);
