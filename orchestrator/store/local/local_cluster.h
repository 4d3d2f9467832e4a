/* store/cluster.h for a server that stands alone: it is the only node, so every session is its own
 * and nothing is forwarded. */
#pragma once
#include "orchestrator/store/cluster.h"

/* Keeps `node`, and `authority`, which may be filled in later. */
struct cluster *local_cluster_new(uv_loop_t *loop, const char *node, const char *authority);
