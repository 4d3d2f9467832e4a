/* What monitoring, API tools and the other nodes read. */
#pragma once
#include "orchestrator/server/api/address.h"
#include "orchestrator/server/api/router.h"
#include "orchestrator/server/events/metrics.h"
#include "orchestrator/server/hosts/pool.h"
#include "orchestrator/server/sessions/capacity.h"
#include "orchestrator/store/cluster.h"

struct operations_routes {
    const struct server_address *address;
    const struct metrics *metrics;
    struct capacity *capacity;
    const struct pool *pool;
    struct cluster *cluster;
};

void operations_routes_add(struct router *router, struct operations_routes needs);
