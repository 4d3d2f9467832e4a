/* Whole bodies: reading one as JSON, and answering with one. */
#pragma once
#include "base/schema.h"
#include "orchestrator/http/http.h"

/* The body as an object with these `fields`, or unchecked if they are NULL. A request without a
 * body gives an empty object. */
json_t *http_read_json(const struct request *request, const struct schema *fields,
                       struct error *err);

/* `headers` are whole lines, each ended by CRLF. */
void http_reply(struct request *request, int status, const char *headers, struct span body);
/* Both take `body`. */
void http_reply_json(struct request *request, int status, json_t *body);
void http_reply_json_with(struct request *request, int status, const char *headers, json_t *body);

/* The first advises a retry for 429 and 503 alone. Without that advice, Browserbase's SDK would
 * also repeat every 409 and 500. */
void http_reply_error(struct request *request, const struct error *err);
void http_reply_error_advising(struct request *request, const struct error *err, bool retry);
