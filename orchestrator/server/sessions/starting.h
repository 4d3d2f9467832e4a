/* Takes a request for a session to the point where it runs, waiting for its profile if need be. */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/sessions/admission.h"
#include "orchestrator/server/sessions/sessions.h"

/* Answers the request, by `on_running` or with an error. `options` is the body of POST
 * /v1/sessions, not yet checked. */
void starting_begin(struct request *request, json_t *options, enum admit_as as,
                    bool (*on_running)(struct live *live, struct request *request,
                                       struct error *err));
