/* What the other nodes are running. This node asks them only when someone wants to know, all at
 * once, and uses their answers for PEER_SESSIONS_FRESH_MS. Thread: the event loop. */
#pragma once
#include "base/os/callback.h"
#include "orchestrator/fleet/nodes/peers.h"

#define PEER_SESSIONS_FRESH_MS 500
#define PEER_SESSIONS_WAIT_MS 1000 /* for a node that answered the last time, and for no other */
#define PEER_SESSIONS_KEEP_MS                                          \
    5000 /* a node's last answer stands so long once it begins to fail \
          */

struct peer_sessions *peer_sessions_new(const struct node *self, const struct peers *peers);

bool peer_sessions_is_fresh(struct peer_sessions *all); /* if they are not, they soon will be */
void peer_sessions_refresh(struct peer_sessions *all, done_fn *on_fresh, void *user);
void peer_sessions_outdate(struct peer_sessions *all); /* has the next refresh ask again */

json_t *
peer_sessions_list(const struct peer_sessions *all); /* a new array of {record, attention} */
/* The `live` of status_rpc.h, borrowed, or NULL if that node does not answer. */
const json_t *peer_sessions_of_node(const struct peer_sessions *all, const char *name);
/* This also counts what a node said last if it is silent but not gone. */
size_t peer_sessions_count(const struct peer_sessions *all, const char *identity);
bool peer_sessions_has_room(const struct peer_sessions *all); /* on any other node */
