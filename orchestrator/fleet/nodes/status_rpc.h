/* How one node asks another what it is running: GET /v1/nodes/self/live.
 *
 * The header Vitrine-Call is "NONCE TICKET KNOWN MAC". The ticket comes from the asked node's last
 * answer and lapses by that node's clock, so someone who repeats a call later gets only a new
 * ticket. The answer is {ticket, digest, live}, without `live` if KNOWN is its digest. Its header
 * Vitrine-Answer is a MAC over the nonce, the node's name and the body. */
#pragma once
#include "orchestrator/fleet/nodes/node.h"

#define STATUS_RPC_MS 3000
#define STATUS_RPC_LIMIT ((size_t)64 << 20)

/* `before` is that node's last answer, or NULL. Returns a whole answer, whose `live` is {hasRoom,
 * sessions: [{record, attention}]}. Blocks for up to STATUS_RPC_MS; for any thread. */
json_t *status_rpc_ask(const struct node *self, const char *name, const char *address,
                       const json_t *before, struct error *err);

/* The answer_status of store/cluster.h. */
char *status_rpc_answer(const struct node *self, const char *call, json_t *(*live)(void *user),
                        void *user, struct digest *mac, struct error *err);
