/* The session's gate: logs its verdicts, and tells clients why a connection failed. Chromium knows
 * only that its proxy said no, so the reason is put into the error text on its way to the client.
 */
#pragma once
#include "orchestrator/session/session.h"

struct network *network_new(struct session *session);
void network_free(struct network *network);

void network_listen(struct network *network, int fd); /* takes `fd`; the gate stays shut */
bool network_open(struct network *network, struct error *err);
void network_stop(struct network *network);

/* For a request that was refused inside the browser: `text` becomes the client's error. */
void network_note_blocked(struct network *network, const char *url, const char *text);
void network_explain(struct network *network, const char *method, struct cdp_message *message,
                     struct bytes *scratch);

json_t *network_refusals(const struct network *network); /* the latest: {host, port, message} */
void network_add_usage(const struct network *network, json_t *usage);
