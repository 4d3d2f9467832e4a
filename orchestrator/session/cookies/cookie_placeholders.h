/* What clients may know of cookies, and do to them. An HttpOnly cookie is hidden, unless the policy
 * reveals it or a client gave its value. In place of the value a client sees a placeholder, which
 * names only the context. If the client writes the placeholder back, that means the whole cookie as
 * that context last had it. */
#pragma once
#include "orchestrator/session/cookies/jar.h"

struct cookie_placeholders;
extern const struct part cookie_placeholders_part;

struct cookie_placeholders *cookie_placeholders_new(struct jar *jar);

bool cookie_is_placeholder(const json_t *cookie);
/* Replaces the hidden values in a list that the browser gave. `context` may be NULL. */
void cookie_placeholders_insert(struct cookie_placeholders *placeholders,
                                const struct jar_context *context, json_t *cookies);
/* The cookie has changed, and a placeholder that a client has for it follows the change. */
void cookie_placeholders_follow(struct cookie_placeholders *placeholders,
                                const struct jar_context *context, const char *identity,
                                json_t *cookie);
/* The cookie to set for a CookieParam whose value is a placeholder. NULL if there is none, or if
 * the context has it already. It is borrowed. */
json_t *cookie_placeholders_resolve(struct cookie_placeholders *placeholders,
                                    const struct jar_context *context, const json_t *param);

/* A client is about to write this value, so the cookie is not hidden when it turns up. */
void cookie_placeholders_note_write(struct cookie_placeholders *placeholders, const json_t *scope);
bool cookie_placeholders_was_written(const struct cookie_placeholders *placeholders,
                                     const json_t *cookie);
