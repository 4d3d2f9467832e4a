/* Makes the server's pool: one that starts real hosts, and that follows the changes of identities
 * and profiles. Thread: the event loop. */
#pragma once
#include "orchestrator/server/hosts/hosts.h"
#include "orchestrator/server/hosts/pool.h"

struct pool *pool_supply_new_pool(uv_loop_t *loop, const struct settings *settings,
                                  struct hosts *hosts, struct identities *identities,
                                  struct profiles *profiles);
