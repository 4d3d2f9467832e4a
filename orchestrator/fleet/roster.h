/* What the other nodes are running. They are asked only when someone wants to know, all at once,
 * and the answers serve for ROSTER_FRESH_MS. Thread: the event loop. */
#pragma once
#include "orchestrator/fleet/fleet.h"

#define ROSTER_FRESH_MS 500
#define ROSTER_WAIT_MS 1000 /* for a node that answered the last time, and for no other */
#define ROSTER_KEEP_MS 5000 /* a node's last answer stands for so long after it begins to fail */

struct roster *roster_new(struct fleet *fleet);

/* `on_fresh` fires once the roster is fresh, perhaps before this returns. */
void roster_wait(struct roster *roster, void (*on_fresh)(void *user), void *user);
bool roster_is_fresh(struct roster *roster); /* if it is not, it soon will be */
void roster_outdate(struct roster *roster);  /* has the next roster_wait ask again */

json_t *roster_sessions(const struct roster *roster); /* a new array of {record, attention} */
/* Borrowed: the `live` of roll_call.h, or NULL if that node does not answer. */
const json_t *roster_of_node(const struct roster *roster, const char *node);
/* Counts, too, what a node that is silent, but not gone, said last. */
size_t roster_count(const struct roster *roster, const char *identity);
bool roster_has_room(const struct roster *roster); /* on any other node */
