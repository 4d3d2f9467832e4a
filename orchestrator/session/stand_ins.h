/* What clients may know of cookies, and do to them. An HttpOnly cookie is hidden, unless the policy
 * reveals it or a client gave its value. A client sees a stand-in for the value, which names only
 * the context. Written back, that means the whole cookie as that context last had it. */
#pragma once
#include "orchestrator/session/jar_state.h"

/* Replaces the hidden values in a list that the browser gave. `context` may be NULL. */
void stand_ins_mask(struct jar *jar, const struct jar_context *context, json_t *cookies);
void stand_ins_follow(struct jar *jar, const struct jar_context *context, const char *identity,
                      json_t *cookie); /* it has changed */

/* An index of the hidden cookies of `context`, or of all contexts if that is NULL. */
json_t *stand_ins_index(const struct jar *jar, const struct jar_context *context);
/* Whether a client may write or delete this scope (cookie_scope.h). If not, that is logged. */
bool stand_ins_allow(struct jar *jar, const json_t *index, const json_t *scope);
bool stand_ins_is_one(const json_t *scope);
/* The cookie to set in place of a CookieParam whose value is a stand-in, or NULL if there is none
 * or the context has it already. Borrowed. */
json_t *stand_ins_resolve(struct jar *jar, const struct jar_context *context, const json_t *param);

/* A client's write goes to the browser, and is known for one when the cookie turns up. */
void stand_ins_expect(struct jar *jar, json_t *scope);
bool stand_ins_was_written(const struct jar *jar, const json_t *cookie);
