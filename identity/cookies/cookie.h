/* Cookies in the one form in which they are stored, which Storage.setCookies also takes: name,
 * value, domain (with a leading dot unless it is host-only), path, expires (seconds; -1 for a
 * session cookie), httpOnly, secure, and where set sameSite, priority and partitionKey. No I/O. */
#pragma once
#include "base/json.h"
#include "identity/net/host.h"

#define COOKIE_JAR_LIMIT 20000

/* From a cookie as any common tool writes it. An error never holds the value. */
json_t *cookie_normalise(const json_t *given, struct error *err);
bool cookie_has_expired(const json_t *cookie, int64_t now_seconds);
/* What makes it the same cookie as another: name, domain, path and partition. Free it. */
char *cookie_identity(const json_t *cookie);

/* A remember-me cookie is HttpOnly, has an expiry, and reads SERIES:TOKEN. The site draws the
 * series at a login, and a new token at each use. This is the length up to the token, or 0 for any
 * other. */
size_t cookie_series_length(const json_t *cookie);
bool cookie_continues_series(const json_t *before, const json_t *after); /* it is the same login */

/* Whether `keep`, a policy's cookies.keep, covers this host or cookie domain. If the list is left
 * out, it covers all. */
bool cookie_domain_is_kept(const struct text_list *keep, const char *domain);
/* Those that are kept and have not expired. */
json_t *cookie_list_storable(const json_t *cookies, const struct text_list *keep,
                             int64_t now_seconds);
json_t *cookie_list_by_identity(const json_t *cookies); /* an object; of equals, the last */
json_t *cookie_list_of(const json_t *map);
/* Adds each to `cookies`, in place of one with the same identity. */
void cookie_list_merge(json_t *cookies, const json_t *added);

json_t *cookie_list_for_playwright(const json_t *cookies);
char *cookie_list_for_netscape(const json_t *cookies); /* it has no place for partitioned ones */
