/* Answers with what `vitrine-evidence VERB` prints, as a stream. The child is confined, so it may
 * parse what a host wrote. If it fails, the body is broken off. */
#pragma once
#include "orchestrator/http/http.h"

#define SEND_OUTPUT_MAX_CHILDREN 32

/* The child gets `order` on standard input, and `fd` as its descriptor 3. */
bool send_output(struct request *request, const char *verb, const json_t *order, int fd,
                 const char *headers, struct error *err);
/* For routes that agents may use, so that they can crowd out no export. */
bool send_output_has_room(const struct request *request, struct error *err);
