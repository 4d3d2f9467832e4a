/* Finds out who sends a request, and refuses one that a web page sends. */
#pragma once
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/access/sign_in.h"
#include "orchestrator/server/api/address.h"
#include "orchestrator/server/api/route.h"

struct authentication {
    const struct keys *keys;
    const struct sign_ins *sign_ins;
    const struct server_address *address;
    const struct data_folder *data; /* to check links */
};

/* Sets request->principal, unless the route needs no key. The request may lack a route. This leaves
 * `err` as it is unless it fails. */
bool authenticate(const struct authentication *self, struct request *request, struct error *err);
