/* Remembers which site first showed each piece of text, as hashes in 2 MiB. When it is full, the
 * site with the most text loses some, so a page cannot push another site's text out. No I/O. */
#pragma once
#include "base/site.h"

#define FINGERPRINTS_MAX_SITES 4000 /* the text of further sites is not kept */

struct fingerprints;

struct text_flow {
    struct site from; /* without a name if nothing was found */
    char text[240];   /* the longest stretch that was found, decoded and not masked */
};

struct fingerprints *fingerprints_new(void);
void fingerprints_free(struct fingerprints *prints);

void fingerprints_add_shown(struct fingerprints *prints, const char *site, struct span text);
/* Text that may go anywhere, unless a site has shown it already. If that is the site `owner`, it
 * has now published the text. `owner` may be NULL. */
void fingerprints_add_public(struct fingerprints *prints, const char *owner, struct span text);
/* The agent has put this text into a page. If that page shows it, it has not known it by itself. */
void fingerprints_note_typed(struct fingerprints *prints, struct span text);

bool fingerprints_has_other_site(const struct fingerprints *prints, const char *site);
/* Looks for other sites' text in what is bound for the site `to`, through any layers of escapes,
 * base64 and hex. It replaces `flow`, which starts zeroed, if it finds a longer stretch. */
void fingerprints_find(struct fingerprints *prints, const char *to, struct span text,
                       struct text_flow *flow);
