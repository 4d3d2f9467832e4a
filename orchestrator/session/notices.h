/* What the host tells the server unasked: who or what waits for a person, and the log entries for
 * which there are webhooks. Both are told again to a server that was away. */
#pragma once
#include "orchestrator/session/session.h"

#define NOTICES_KEPT 1000 /* entries, while no server is there; the oldest go */
#define NOTICES_MAX_REFUSALS                                            \
    100 /* different ones, for each session: a page can make any number \
         */

struct notices *notices_new(struct session *session);
void notices_free(struct notices *notices);

void notices_attention(
    struct notices *notices); /* the holder, the handoff or the approvals changed */
void notices_entry(struct notices *notices, const struct action *action,
                   const json_t *fields); /* just logged */
void notices_server_joined(struct notices *notices);
