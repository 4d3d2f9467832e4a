/* What cookie_commands.c changes in a command or its result. `context` may be NULL, where it is not
 * known: then the hidden cookies of every context count. */
#pragma once
#include "orchestrator/session/jar_state.h"

/* Of a list of CookieParams, removes those that would replace a hidden cookie, and puts the cookie
 * in the place of each stand-in. */
void cookie_edits_list(struct jar *jar, const struct jar_context *context, json_t *cookies);
bool cookie_edits_may_delete(struct jar *jar, const struct jar_context *context,
                             const json_t *params);

/* For the parameters of a command that supplies a response, from `host` (NULL if not known). */
bool cookie_edits_has_header(struct span params); /* Set-Cookie, or else it cannot tell */
void cookie_edits_headers(struct jar *jar, const struct jar_context *context, json_t *params,
                          const char *host);

/* To a client, the cookies that wait outside the browser (cookie_mirror.h) are in it. */
void cookie_edits_list_waiting(const struct jar_context *context, json_t *listed);
void cookie_edits_clear_waiting(struct jar *jar, struct jar_context *context);
/* After a list has been set. If it was long, Chromium may have evicted a part of it at once. */
void cookie_edits_keep_overflow(struct jar *jar, struct jar_context *context,
                                const json_t *cookies);
