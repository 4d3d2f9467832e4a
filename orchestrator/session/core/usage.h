/* What a session has used: time, commands, traffic, and the processor time and memory of its host,
 * recorder and browser. The last two are sampled, and hardly at all while those processes sleep. */
#pragma once
#include "orchestrator/session/core/server_channel.h"
#include "orchestrator/session/core/watchdog.h"

struct usage;
extern const struct part usage_part;

struct usage_events {
    void (*on_report)(void *user, json_t *report); /* the subscriber adds its own counts */
};

struct usage *usage_new(struct session *session, struct server_channel *server,
                        struct watchdog *watchdog);
void usage_subscribe(struct usage *usage, const struct usage_events *events, void *user);

void usage_count_command(struct usage *usage);
json_t *usage_report(struct usage *usage);
