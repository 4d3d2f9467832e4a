/* A site may repeat a secret that it was sent, as in a form that it fills in again after an error.
 * So the response to such a request waits here, and the value becomes the placeholder again before
 * a page or a client sees it. */
#pragma once
#include "orchestrator/session/session.h"

struct echoes *echoes_new(struct session *session);
void echoes_free(struct echoes *echoes);

/* For a paused request that may carry no secret itself: whether it follows a redirect from one
 * that did, or asks for a URL whose echo the browser's cache may still have. Ask once. */
bool echoes_are_expected(struct echoes *echoes, const json_t *paused);
/* Lets a paused response go on, changed if need be, or refuses it. */
void echoes_check(struct echoes *echoes, json_t *paused);
