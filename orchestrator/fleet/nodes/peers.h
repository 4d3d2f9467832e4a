/* Which other nodes there are. Each writes a heartbeat to the bucket at intervals, and the nodes
 * agree on nothing. A node that is wrongly taken for gone does no harm, because every write that
 * matters is conditional. Thread: the event loop. */
#pragma once
#include "orchestrator/fleet/nodes/node.h"

#define PEERS_LOOK_MS 2000

/* Keeps `node`. No other call may come before peers_start. */
struct peers *peers_new(const struct node *node);
/* Takes the node's name, and writes its first heartbeat with the address in it. Blocks. */
bool peers_start(struct peers *peers, const char *address, struct error *err);
void peers_begin_draining(struct peers *peers);
/* Writes the last heartbeat. `on_left` fires once that is done, has failed, or is overdue. */
void peers_leave(struct peers *peers, void (*on_left)(void *user), void *user);

/* Whether that data folder's node has left, has been replaced under its name, or has been silent
 * for fleet.lostSeconds while this node could reach the bucket. False when in doubt, as it is about
 * a node that this one has never seen, until it has looked again. */
bool peers_is_gone(struct peers *peers, const char *node, const char *instance);
/* The address of another node, unless it is unknown or was gone at the last look. Borrowed. */
const char *peers_address(const struct peers *peers, const char *node);
/* Reads that node's heartbeat afresh. `on_looked` fires within PEERS_LOOK_MS. */
void peers_look_for(struct peers *peers, const char *node, void (*on_looked)(void *user),
                    void *user);

/* Every node, this one too, by name: {name, address, version, state, silentSeconds}. */
json_t *peers_list(const struct peers *peers);
int64_t peers_unreached_ms(const struct peers *peers); /* since it last wrote to the bucket */
