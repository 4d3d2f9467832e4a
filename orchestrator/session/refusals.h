/* Tells clients why something failed. Chromium knows only that its proxy or an interceptor said no,
 * so the reason is put into the error text on its way to the client. */
#pragma once
#include "cdp/message.h"

struct refusals *refusals_new(void);
void refusals_free(struct refusals *refusals);

/* Each keeps a copy of `text`, which becomes the client's error. */
void refusals_note_connection(struct refusals *refusals, struct span host, int port,
                              bool is_refused, const char *text);
/* `request_id` is Network's, and may be NULL. */
void refusals_note_request(struct refusals *refusals, const char *url, const char *request_id,
                           const char *text);
void refusals_note_file(struct refusals *refusals, const char *text); /* for the list alone */

/* As the relay's `filter` hook. */
void refusals_explain(struct refusals *refusals, const char *method, struct cdp_message *message,
                      struct bytes *scratch);
json_t *refusals_list(const struct refusals *refusals); /* the latest: {host, port, message} */
