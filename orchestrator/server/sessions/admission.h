/* Decides whether a key may have the session that it asks for. A request can narrow its identity's
 * policy, and never widen it. */
#pragma once
#include "orchestrator/server/server.h"

/* A login is a person's, and saves its profile even where the identity's agents only read it. */
enum admit_as { ADMIT_AGENT, ADMIT_LOGIN };

/* Returns the host's "begin" note, still without the session's id, and with "launch" settings. */
json_t *admission_decide(struct server *server, const json_t *key, json_t *options,
                         enum admit_as as, struct error *err);
bool admission_is_full(const struct server *server); /* and would take a session if it were not */
bool admission_check_identity_room(const struct server *server, const json_t *terms,
                                   struct error *err);
bool admission_has_room(const struct server *server, struct error *err);

/* Whether to ask again shortly, because the other nodes' sessions matter and are being fetched. */
bool admission_awaits_fleet(const struct server *server, const json_t *terms);
/* Refuses at a full node while another has room, so that nobody queues at the wrong one. */
bool admission_check_best_node(const struct server *server, struct error *err);
