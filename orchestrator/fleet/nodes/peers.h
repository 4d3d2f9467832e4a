/* Which other nodes there are. Each writes nodes/NAME.json at intervals, and nothing is agreed on:
 * a node that is wrongly taken for gone is kept from harm by conditional writes. Thread: the loop.
 */
#pragma once
#include "orchestrator/fleet/fleet.h"

#define PEERS_LOOK_MS 2000

/* Takes the node's name, and writes its first sign of life. Blocks. */
bool peers_start(struct fleet *fleet, struct error *err);
void peers_note_draining(struct peers *peers);
/* Writes the last sign. `on_said` fires once that is done, has failed, or is overdue. */
void peers_leave(struct peers *peers, void (*on_said)(void *user), void *user);

/* Whether that data folder's node has left, has been replaced under its name, or has been silent
 * for fleet.lostSeconds in which this node could reach the bucket. False when in doubt; of one that
 * this node has never seen, it is in doubt until it has looked again. */
bool peers_is_gone(const struct peers *peers, const char *node, const char *instance);

/* The address of another node, unless it is unknown or was gone at the last look. Borrowed. */
const char *peers_address(const struct peers *peers, const char *node);
/* Reads that node's record afresh. `on_looked` fires within PEERS_LOOK_MS, and not in this call. */
void peers_look_for(struct peers *peers, const char *node, void (*on_looked)(void *user),
                    void *user);

/* Every node, this one too, by name: {name, address, version, state, silentSeconds}. */
json_t *peers_list(const struct peers *peers);
int64_t peers_unreached_ms(const struct peers *peers); /* since it last wrote to the bucket */
