/* Hands a request for another node's session to the cluster, together with its connection. */
#pragma once
#include "orchestrator/data/data_folder.h"
#include "orchestrator/server/api/route.h"
#include "orchestrator/store/cluster.h"

struct forward {
    struct cluster *cluster;
    const struct data_folder *data; /* to check tokens */
    struct http *http;              /* takes back a connection that could not be passed on */
};

/* For a request that has passed its route's checks. */
bool forward_is_wanted(const struct forward *self, const struct request *request);
bool forward_check_room(const struct forward *self, const struct request *request,
                        struct error *err);
/* Ends the request here. `unread` is what has come after its head. */
void forward_request(const struct forward *self, struct request *request, struct span unread);
