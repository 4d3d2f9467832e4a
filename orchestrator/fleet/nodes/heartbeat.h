/* A node's signs of life in the bucket. nodes/NAME.json holds {instance, run, replaces, address,
 * version, state, auditBytes, beat}; `run` names the process, and `replaces` the instance that had
 * the name before. Every call blocks, and suits any thread. */
#pragma once
#include "orchestrator/fleet/fleet.h"

#define HEARTBEAT_PER_LOST 6 /* in fleet.lostSeconds */
#define HEARTBEAT_VERDICT_BEATS                                      \
    2 /* for so long a listing is trusted to say that a node is gone \
       */
#define HEARTBEAT_MAX_NODES 4096

int64_t heartbeat_lost_ms(const struct fleet *fleet);

/* Makes the name this process's, and returns its record. If another data folder has the name, this
 * waits for that one to be silent, and refuses if it is not. */
json_t *heartbeat_claim(const struct fleet *fleet, struct error *err);
/* ERR_CONFLICT if another process has taken the name. */
bool heartbeat_give(const struct fleet *fleet, const json_t *record, struct error *err);

/* The other nodes by name: {etag, size, ageMs}, and "record" unless `known` has the name with the
 * same size, or the record cannot be read. An entry of `known` with "etag" asks for the record if
 * that is still the ETag. */
json_t *heartbeat_read(const struct fleet *fleet, const json_t *known, struct error *err);
/* Notes under the node's instance how much of its audit log it had sent, if its sign says so. */
bool heartbeat_audit_bytes(const struct fleet *fleet, const char *node, json_t *by_instance,
                           struct error *err);
bool heartbeat_purge(const struct fleet *fleet, const char *node, bool older_only,
                     struct error *err);
