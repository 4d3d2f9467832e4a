/* Hands a request for another node's session to the cluster, together with its connection. */
#pragma once
#include "orchestrator/data/data_folder.h"
#include "orchestrator/server/api/route.h"
#include "orchestrator/store/cluster.h"

struct forwarder {
    struct cluster *cluster;
    const struct data_folder *data; /* to check tokens */
    struct http *http;              /* takes back a connection that could not be passed on */
};

/* Refuses a request that claims to be forwarded, unless a node of this fleet sent it. */
bool forwarder_check_sender(const struct request *request, struct error *err);

/* For a request that has passed its route's checks. */
bool forwarder_is_needed(const struct forwarder *self, const struct request *request);
bool forwarder_check_room(const struct forwarder *self, const struct request *request,
                          struct error *err);
/* Ends the request here. `unread` is what has come after its head. */
void forwarder_pass_on(const struct forwarder *self, struct request *request, struct span unread);

/* The same for a ROUTE_SESSION whose handler finds the session in the body. `session` may be NULL.
 */
bool forwarder_is_elsewhere(const struct forwarder *self, struct request *request,
                            const char *session);
bool forwarder_pass_on_read(const struct forwarder *self, struct request *request,
                            struct error *err);
