/* What the other nodes are running. They are asked only when someone wants to know, all at once,
 * and the answers serve for PEER_SESSIONS_FRESH_MS. Thread: the event loop. */
#pragma once
#include "orchestrator/fleet/fleet.h"

#define PEER_SESSIONS_FRESH_MS 500
#define PEER_SESSIONS_WAIT_MS 1000 /* for a node that answered the last time, and for no other */
#define PEER_SESSIONS_KEEP_MS \
    5000 /* a node's last answer stands for so long after it begins to fail */

struct peer_sessions *peer_sessions_new(struct fleet *fleet);

/* `on_fresh` fires once the roster is fresh, perhaps before this returns. */
void peer_sessions_wait(struct peer_sessions *roster, void (*on_fresh)(void *user), void *user);
bool peer_sessions_is_fresh(struct peer_sessions *roster); /* if it is not, it soon will be */
void peer_sessions_outdate(
    struct peer_sessions *roster); /* has the next peer_sessions_wait ask again */

json_t *
peer_sessions_sessions(const struct peer_sessions *roster); /* a new array of {record, attention} */
/* Borrowed: the `live` of roll_call.h, or NULL if that node does not answer. */
const json_t *peer_sessions_of_node(const struct peer_sessions *roster, const char *node);
/* Counts, too, what a node that is silent, but not gone, said last. */
size_t peer_sessions_count(const struct peer_sessions *roster, const char *identity);
bool peer_sessions_has_room(const struct peer_sessions *roster); /* on any other node */
