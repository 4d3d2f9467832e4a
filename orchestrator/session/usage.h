/* What a session has used: time, commands, traffic, and the processor time and memory of its host,
 * recorder and browser. Those two are sampled, and hardly at all while those sleep. */
#pragma once
#include "orchestrator/session/session.h"

struct usage *usage_new(struct session *session);
void usage_free(struct usage *usage);
void usage_start(struct usage *usage);
void usage_stir(struct usage *usage); /* something happens, so sampling must not rest */
void usage_stop(struct usage *usage); /* takes the last sample, while the browser is still there */
json_t *usage_report(struct usage *usage);
