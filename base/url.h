/* Takes URLs apart. It cleans nothing up: give it URLs that Chromium has made canonical, or check
 * each part yourself. */
#pragma once
#include "base/json.h"

struct url { /* parts that the text lacks are absent */
    struct span scheme, userinfo, host, port, path, query, fragment;
};

/* Reads [scheme://][userinfo@]host[:port][/path][?query][#fragment]. An IPv6 host keeps its
 * brackets, and the path its first slash. */
struct url url_split(struct span text);
int url_port(const struct url *url); /* as written, else the scheme's own, else 0 */

int url_escape_at(struct span text); /* the byte of a %XX at its start, else -1 */
/* Appends `text` with its %XX escapes decoded; a broken escape stays as it is. */
bool url_decode(struct span text, bool plus_is_space, struct bytes *out, struct error *err);
/* Appends `text` with everything escaped but letters, digits and - . _ ~ */
bool url_encode(struct span text, struct bytes *out, struct error *err);

/* Whether a parameter, as written, is well known to hold a secret, or is listed in `masked`. */
bool url_names_a_token(struct span written, const json_t *masked);
/* Whether such a name is well known to hold a secret outside URLs too. */
bool url_names_a_credential(struct span written);
/* The URL as a log may hold it: without credentials, the values of well-known token parameters or
 * the content of a data: or javascript: URL. `masked` may list further parameters. At most 16 KiB.
 */
json_t *url_for_log(struct span text, const json_t *masked);

bool url_method_reads(const char *method); /* it is GET, HEAD or OPTIONS */
