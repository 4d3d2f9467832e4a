/* Counts what the sessions have done since the server started. Thread: the event loop. */
#pragma once
#include "orchestrator/server/hosts/pool.h"
#include "orchestrator/server/sessions/starting.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct metrics;

/* Before recovery, so that it counts the sessions which that seals. */
struct metrics *metrics_new(const struct settings *settings, struct registry *registry,
                            const struct starting *starting, const struct pool *pool,
                            const struct cluster *cluster);
char *metrics_format(const struct metrics *metrics); /* for Prometheus; the caller frees it */
