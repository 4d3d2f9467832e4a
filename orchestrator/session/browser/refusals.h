/* Tells clients why something failed. Chromium knows only that its proxy or an interceptor said no,
 * so the host puts the reason into the error text on its way to the client. */
#pragma once
#include "orchestrator/session/browser/interceptor.h"
#include "orchestrator/session/core/command_handler.h"

#define REFUSALS_BLOCKED_ERROR "net::ERR_BLOCKED_BY_CLIENT"

struct refusals;
extern const struct part refusals_part;
extern const struct command_handler refusals_commands;

/* It hears of the interceptor's refusals by itself. */
struct refusals *refusals_new(struct interceptor *interceptor);

/* For a connection that the gate refused or could not make. `text` becomes the client's error. */
void refusals_note_connection(struct refusals *refusals, struct span host, int port,
                              bool is_refused, const char *text);
/* For a request that was refused inside the browser. `network_id` may be NULL. */
void refusals_note_request(struct refusals *refusals, const char *url, const char *network_id,
                           const char *reason);
void refusals_note_file(struct refusals *refusals, const char *text); /* it is only listed */

json_t *refusals_list(const struct refusals *refusals); /* the latest, as {host, port, message} */
int64_t refusals_count_requests(const struct refusals *refusals);
