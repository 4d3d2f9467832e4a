/* Legal holds, erasure and retention. The catalog decides between a hold and an erasure in one
 * statement, so neither can slip past the other. An erasure is first marked, then put on record,
 * then carried out, and one that a crash interrupted is finished at the next start. In a
 * fleet the record in the bucket decides instead; see fleet/settlement.h. */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/server.h"

#define CUSTODY_BEING_ERASED "the session is being erased"

/* What stays of an erased record: that there was a session, and nothing of what happened in it. */
json_t *custody_stub(const json_t *record);
void custody_start(struct server *server); /* erases what has passed its time, now and each hour */

bool api_hold(struct server *server, struct request *request, struct error *err);
bool api_unhold(struct server *server, struct request *request, struct error *err);
bool api_erase(struct server *server, struct request *request, struct error *err);
