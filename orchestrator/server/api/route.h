/* A row of a table of routes. routes.c lists the tables, each of which ends with an empty row. */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/access/keys.h"

#define NO_KEY 0x100 /* the health checks, and a connect URL, whose token is its key */
/* For what holds nothing, or needs a header that no page may send to another origin. */
#define ANY_ORIGIN 0x200
#define KEY_IN_URL 0x400      /* besides WebSockets, for clients that can send it no other way */
#define DEVTOOLS_ORIGIN 0x800 /* Chrome's front end may open it; only where a token is checked */
#define CONSOLE_LINK 0x1000   /* the console opens it by its address, and can add no header */
#define DRIVERS (ROLE_AGENT | ROLE_OPERATOR | ROLE_ADMIN)
#define OPERATORS (ROLE_OPERATOR | ROLE_ADMIN)
#define STAFF (ROLE_OPERATOR | ROLE_AUDITOR | ROLE_ADMIN)
#define RECORD_KEEPERS (ROLE_AUDITOR | ROLE_ADMIN) /* a bundle holds the policy, so not agents */
#define EVERYONE (ROLE_AGENT | STAFF)

typedef bool route_fn(struct server *server, struct request *request, struct error *err);

struct route {
    const char *method; /* "WS" is a GET that asks for a WebSocket */
    const char *path;   /* a * takes one segment */
    unsigned roles;     /* none: nobody */
    route_fn *handle;
    route_fn *prepare; /* runs before the body is read, and may change its limit; or NULL */
};

extern const struct route browserbase_routes[], discovery_routes[], extension_routes[],
    operations_routes[];
