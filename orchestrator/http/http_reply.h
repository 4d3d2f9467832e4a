/* The part of http_reply.c that few routes need; http.h declares the rest. */
#pragma once
#include "orchestrator/http/http.h"

/* As http_reply_error, which advises a retry for 429 and 503 alone. Without that advice,
 * Browserbase's SDK would also repeat every 409 and 500. */
void http_reply_error_advising(struct request *request, const struct error *err, bool retry);
