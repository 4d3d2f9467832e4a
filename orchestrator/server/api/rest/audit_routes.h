/* The routes that read and check the audit log. */
#pragma once
#include "orchestrator/server/api/router.h"
#include "orchestrator/server/records/audit_reader.h"

void audit_routes_add(struct router *router, struct audit_reader *reader);
