/* How one node asks another what it is running: GET /v1/nodes/self/live, over mutual TLS.
 *
 * The header Vitrine-Call is "NODE KNOWN". All nodes have the same certificate, so NODE is what
 * shows that another node has taken over an address. The answer is {digest, live}, without `live`
 * if KNOWN is its digest. */
#pragma once
#include "orchestrator/fleet/nodes/node.h"

#define STATUS_RPC_MS 3000
#define STATUS_RPC_LIMIT ((size_t)64 << 20)

/* `before` is that node's last answer, or NULL. Returns a whole answer, whose `live` is {hasRoom,
 * sessions: [{record, attention}]}. Blocks for up to STATUS_RPC_MS; for any thread. */
json_t *status_rpc_ask(const struct node *self, const char *name, const char *address,
                       const json_t *before, struct error *err);

/* The answer_status of store/cluster.h. */
json_t *status_rpc_answer(const struct node *self, const char *call, json_t *(*live)(void *user),
                          void *user, struct error *err);
