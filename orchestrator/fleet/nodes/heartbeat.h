/* The nodes' heartbeats in the bucket. nodes/NAME.json holds {instance, run, replaces, address,
 * version, state, auditBytes, beat}. `run` names the process, and `replaces` is the instance that
 * had the name before. Blocks; for any thread. */
#pragma once
#include "orchestrator/fleet/nodes/node.h"

#define HEARTBEAT_PER_LOST 6 /* so many are written within fleet.lostSeconds */
/* For the time of so many beats, a listing is trusted when it says that a node is gone. */
#define HEARTBEAT_VERDICT_BEATS 2
#define HEARTBEAT_MAX_NODES 4096

int64_t heartbeat_lost_ms(const struct node *node);

/* Takes the node's name for this process, and returns its record. If another data folder has the
 * name, this waits for that one to be silent, and refuses if it is not. */
json_t *heartbeat_claim(const struct node *node, const char *address, struct error *err);
/* Fails with ERR_CONFLICT if another process has taken the name. */
bool heartbeat_write(const struct node *node, const json_t *record, struct error *err);

/* The other nodes by name: {etag, size, ageMs}, and "record" unless `known` has the name with the
 * same size, or the record cannot be read. An entry of `known` with "etag" asks for the record if
 * that is still the ETag. */
json_t *heartbeat_read(const struct node *node, const json_t *known, struct error *err);
/* Adds to `by_instance` how much of its audit log that node had sent, if its heartbeat says so. */
bool heartbeat_audit_bytes(const struct node *node, const char *name, json_t *by_instance,
                           struct error *err);
bool heartbeat_purge(const struct node *node, const char *name, bool older_only, struct error *err);
