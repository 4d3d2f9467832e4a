/* How one node asks another what it is running: GET /v1/nodes/self/live.
 *
 * The header Vitrine-Call is "NONCE TICKET KNOWN MAC". A ticket is from the asked node's last
 * answer and lapses by that node's clock, so a call that someone repeats later gets only a new
 * ticket. The answer is {ticket, digest, live}, without `live` if KNOWN is its digest, and its
 * header Vitrine-Answer is a MAC over the nonce, the node's name and the body. */
#pragma once
#include "orchestrator/fleet/fleet.h"
#include "orchestrator/http/http.h"

#define STATUS_RPC_MS 3000
#define STATUS_RPC_LIMIT ((size_t)64 << 20)

/* `before` is that node's last answer, or NULL. Returns a whole answer, whose `live` is {hasRoom,
 * sessions: [{record, attention}]}. Blocks for up to STATUS_RPC_MS; for any thread. */
json_t *status_rpc_ask(const struct fleet *fleet, const char *node, const char *address,
                       const json_t *before, struct error *err);

json_t *status_rpc_own(const struct server *server); /* this node's `live` */
bool api_roll_call(struct server *server, struct request *request, struct error *err);
