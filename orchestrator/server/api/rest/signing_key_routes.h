/* The routes of the keys that sign evidence. */
#pragma once
#include "orchestrator/server/access/signing_keys.h"
#include "orchestrator/server/api/router.h"

void signing_key_routes_add(struct router *router, struct signing_keys *keys);
