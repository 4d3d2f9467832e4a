/* What a session has used: time, commands, traffic, processor time and memory. */
#pragma once
#include "orchestrator/session/session.h"

struct usage *usage_new(struct session *session);
void usage_free(struct usage *usage);
void usage_start(struct usage *usage);
void usage_stop(struct usage *usage);
json_t *usage_report(struct usage *usage);
