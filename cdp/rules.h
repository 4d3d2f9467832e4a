/* What a client may ask of the browser: a decision for each method, here or in passed.h. A method
 * without one is refused. No I/O. */
#pragma once
#include "base/json.h"

#define CDP_EXTENSION_SCHEME "chrome-extension://"
#define CDP_URL_WHY                                                                             \
    "only http:, https:, data: and blob: URLs and about:blank may be opened; write the URL in " \
    "full, as in https://example.com/"

enum cdp_action {
    CDP_REFUSE,
    CDP_PASS,  /* forwarded unread */
    CDP_CHECK, /* parsed, checked, perhaps rewritten, and forwarded as it was parsed */
    CDP_LOCAL, /* parsed, and answered by Vitrine: the browser never sees it */
};

struct cdp_rule {
    const char *methods; /* with spaces between them */
    enum cdp_action action;
    bool (*check)(json_t *params, struct error *err); /* optional; the session may check more */
    const char *why;                                  /* for a refusal */
};

const struct cdp_rule *cdp_rule_for(const char *method); /* never NULL */

/* Whether a client may open `url`: http, https, data, blob or about:blank, read as Chromium would
 * read it, which drops leading spaces and any tab or newline. */
bool cdp_url_may_open(struct span url);
/* A schema's `check` for what a person types into an address bar. Adds the scheme if it is missing.
 */
bool cdp_url_check_typed(json_t *address, struct error *err);
/* Whether a document at `url` belongs to the browser or the machine, and not to the web. */
bool cdp_url_is_internal(const char *url);
