/* Browsers that are started before anyone asks. Each is used once. Launch settings cannot change
 * afterwards, so the pool holds the configured number with those of the default identity, and one
 * for each of the last few other settings that were asked for. A profile's site data is among them.
 */
#pragma once
#include "orchestrator/server/sessions/hosts.h"

struct pool *pool_new(struct server *server);
/* A host with these settings: ready if there is one, else one that is starting, else a new one. */
struct host_link *pool_take(struct pool *pool, const json_t *launch_settings, struct error *err);
void pool_expect(struct pool *pool, const json_t *terms); /* more sessions like this one */
void pool_refill(struct pool *pool);
size_t pool_ready_count(const struct pool *pool);
size_t pool_count(const struct pool *pool); /* with those that are starting or leaving */
void pool_stop(struct pool *pool);
void pool_forget(struct pool *pool, const char *identity); /* it is gone, or has other extensions */
