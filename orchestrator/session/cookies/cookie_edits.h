/* What the host changes in a client's command on cookies, or in its result, so that the client can
 * neither replace a hidden cookie nor notice the cookies that wait outside the browser. */
#pragma once
#include "orchestrator/session/cookies/cookie_placeholders.h"

struct cookie_edit {
    struct jar *jar;
    struct cookie_placeholders *placeholders;
    /* NULL if it is not known. Then the hidden cookies of every context are protected. */
    struct jar_context *context;
};

/* In a list of CookieParams, removes those that would replace a hidden cookie, and puts the cookie
 * in the place of each placeholder. */
void cookie_edits_list(const struct cookie_edit *edit, json_t *cookies);
bool cookie_edits_may_delete(const struct cookie_edit *edit, const json_t *params);

/* Whether a command that supplies a response may have a Set-Cookie header. */
bool cookie_edits_has_header(struct span params);
/* Removes the forbidden Set-Cookie headers of a response from `host`, which may be NULL. */
void cookie_edits_headers(const struct cookie_edit *edit, json_t *params, const char *host);

/* To a client, the cookies that wait outside the browser (cookie_mirror.h) seem to be in it. These
 * need a context. */
void cookie_edits_list_waiting(const struct cookie_edit *edit, json_t *listed);
void cookie_edits_clear_waiting(const struct cookie_edit *edit);
/* Call it after a list has been set. Chromium may have evicted a part of a long one at once. */
void cookie_edits_keep_overflow(const struct cookie_edit *edit, const json_t *cookies);
