/* Tells who changed a cookie. Chromium only lists its cookies. So whoever is about to write one
 * says so here, and each change that a reading finds is matched with those announcements. A change
 * that nobody announced is the page's. No I/O. */
#pragma once
#include "base/json.h"

enum cookie_cause {
    CAUSE_PAGE,     /* a site's Set-Cookie, or a script */
    CAUSE_COMMAND,  /* a client's */
    CAUSE_RESPONSE, /* Set-Cookie in a response that a client supplied */
    CAUSE_EXPIRY,
    CAUSE_EVICTION,
    CAUSE_LOADING, /* Vitrine put a cookie of the jar into a context */
};

struct cookie_writer {
    enum cookie_cause cause;
    char key[80]; /* the client's */
};

struct cookie_causes {
    json_t *expected; /* by name and site: [{scope, context, cause, key, ms}] */
    size_t count;
};

void cookie_causes_init(struct cookie_causes *causes);
void cookie_causes_clear(struct cookie_causes *causes);

/* `writer` is about to set or delete `scope` in `context`, or in any if that is NULL. */
void cookie_causes_expect(struct cookie_causes *causes, const struct cookie_writer *writer,
                          const char *context, json_t *scope, int64_t now_ms);
/* CAUSE_PAGE if nobody said so. A response or a loading explains one change, and a command all. */
struct cookie_writer cookie_causes_take(struct cookie_causes *causes, const char *context,
                                        const json_t *cookie, bool is_removed);
void cookie_causes_end_command(struct cookie_causes *causes);
/* Forgets the responses and loadings from before then, whose changes a reading has had. */
void cookie_causes_forget(struct cookie_causes *causes, int64_t before_ms);

const char *cookie_cause_name(enum cookie_cause cause);
const char *cookie_cause_actor(enum cookie_cause cause);
