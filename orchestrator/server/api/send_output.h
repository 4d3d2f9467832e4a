/* Answers with what `vitrine-evidence VERB` prints, as a stream. The child is confined, so it may
 * parse what a host wrote. If it fails, the body is broken off. */
#pragma once
#include "orchestrator/http/http.h"

/* The child gets `order` on standard input, and `fd` as its descriptor 3. It counts in *children
 * until the answer has ended. */
bool send_output(struct request *request, size_t *children, const char *verb, const json_t *order,
                 int fd, const char *headers, struct error *err);
