/* Finds the route of each request. Before any handler runs, and before any body is read, the router
 * checks the origin, the key and its role, and passes on a request for another node's session. */
#pragma once
#include "orchestrator/server/api/authentication.h"
#include "orchestrator/server/api/config_refresh.h"
#include "orchestrator/server/api/forwarder.h"
#include "orchestrator/server/api/route.h"

#define ROUTER_MAX_TABLES 32

struct router_needs {
    struct authentication authentication;
    struct config_refresh refresh;
    struct forwarder forwarder; /* its `http` is set by router_listen */
    /* May put a better refusal into `err` for a path that has no route. */
    void (*explain_missing)(const char *path, struct error *err);
};

struct router *router_new(struct router_needs needs);

/* Keeps `routes`, which end with an empty row, and `user`. */
void router_add(struct router *router, const struct route *routes, void *user);

/* Takes the listening socket `fd`. Keeps `tls`. */
void router_listen(struct router *router, uv_loop_t *loop, int fd, const struct tls_port *tls);

const struct route *router_table(const struct router *router,
                                 size_t index); /* NULL past the last */
const struct forwarder *router_forwarder(const struct router *router);
