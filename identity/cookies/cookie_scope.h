/* Where a cookie applies. A scope is an object with a cookie's name, value, domain and path, in the
 * form of cookie.h, so a stored cookie is one. It lacks the parts that are not known. No I/O. */
#pragma once
#include "base/json.h"

/* Of a CookieParam, or of the parameters of a command that deletes cookies. */
json_t *cookie_scope_of_param(const json_t *param);
/* Of a Set-Cookie header in a response from `host`, which may be NULL. */
json_t *cookie_scope_of_header(struct span header, const char *host);
/* Whether one request could carry both under one name. What is not known counts as a match. */
bool cookie_scopes_overlap(const json_t *a, const json_t *b);

bool cookie_is_for_host(const json_t *cookie, const char *host);
/* The last two labels of its domain, which all cookies of one site share; "" if it has none. */
const char *cookie_site(const json_t *scope);
