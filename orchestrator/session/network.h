/* The session's gate: logs its verdicts, and notes why a connection failed (refusals.h). */
#pragma once
#include "orchestrator/session/session.h"

struct network *network_new(struct session *session);
void network_free(struct network *network);

void network_listen(struct network *network, int fd); /* takes `fd`; the gate stays shut */
bool network_open(struct network *network, struct error *err);
void network_stop(struct network *network);

/* For a request that was refused inside the browser. `request_id` is Network's, and may be NULL. */
void network_note_blocked(struct network *network, const char *url, const char *request_id,
                          const char *reason);
void network_add_usage(const struct network *network, json_t *usage);
