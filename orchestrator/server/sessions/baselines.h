/* Keeps each identity's baseline (wire/baseline.h) for a few seconds, so that a session's start
 * seldom waits for the query. Thread: the event loop. */
#pragma once
#include "orchestrator/server/sessions/registry.h"
#include "orchestrator/store/session_store.h"

struct baselines;
struct baselines *baselines_new(struct session_store *store, struct registry *registry);

json_t *baselines_find(const struct baselines *baselines,
                       const char *identity); /* borrowed, or NULL */
void baselines_load(struct baselines *baselines, const char *identity, result_fn *on_loaded,
                    void *user);
void baselines_forget(struct baselines *baselines,
                      const char *identity); /* its history has changed */
