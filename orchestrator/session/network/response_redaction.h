/* A site may repeat a secret that it was sent, as in a form that it fills in again after an error.
 * So the response to such a request waits here, and the value becomes the placeholder again before
 * a page or a client sees it. */
#pragma once
#include "orchestrator/session/browser/interceptor.h"

struct response_redaction;
extern const struct part response_redaction_part;
extern const struct request_handler response_redaction_requests;

struct response_redaction *response_redaction_new(struct session *session);
