/* A site that gets the same remember-me token (identity/cookies/cookie.h) twice takes it for
 * stolen, and ends the login. So when a site replaces the token in one context, the other contexts
 * get the new one too. */
#pragma once
#include "orchestrator/session/cookies/jar.h"

struct remember_me;
extern const struct part remember_me_part;

struct remember_me *remember_me_new(struct session *session, struct jar *jar);

void remember_me_note_restored(struct remember_me *tokens); /* the jar has its stored cookies */
/* A site has set `cookie` in some context, and the jar has not taken it yet. False if the jar must
 * not take it, because that token has a successor. */
bool remember_me_follow(struct remember_me *tokens, const char *identity, json_t *cookie);
/* Whether a page's request has to wait for a reading, since another context may have used its
 * token. */
bool remember_me_is_shared(const struct remember_me *tokens);
