/* The routes that serve what a session left: its log, video, files and bundle. */
#pragma once
#include "orchestrator/server/api/router.h"
#include "orchestrator/server/records/evidence_reader.h"

void record_routes_add(struct router *router, struct records *records,
                       struct evidence_reader *reader);
