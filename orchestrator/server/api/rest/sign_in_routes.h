/* The routes by which the console signs in and out. */
#pragma once
#include "orchestrator/server/access/sign_in.h"
#include "orchestrator/server/access/single_sign_on.h"
#include "orchestrator/server/api/router.h"

void sign_in_routes_add(struct router *router, struct sign_ins *sign_ins,
                        struct single_sign_on *provider);
