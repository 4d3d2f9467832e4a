/* What jar.c shares with the files that put cookies in and answer clients about them. Each map has
 * its keys from cookie_identity. */
#pragma once
#include "identity/cookies/cookie_mirror.h"
#include "orchestrator/session/cookie_causes.h"
#include "orchestrator/session/jar.h"

#include <sys/queue.h>

struct jar_context {
    LIST_ENTRY(jar_context) link;
    char id[CDP_ID_SIZE]; /* "" for the default context */
    struct cookie_mirror mirror;
    json_t *by_client; /* which of its cookies have a value that a client gave */
    bool clearing;     /* a client's command is removing its cookies */
    json_t *loading;   /* the cookies that Vitrine is putting in, or NULL */
    struct digest last_reading;
};

struct jar {
    struct session *session;
    json_t *cookies;   /* the present ones: of all contexts, the latest change */
    json_t *by_client; /* as a context's */
    json_t *saved;     /* {cookies, origins}, as last written */
    bool changed;      /* since then */
    LIST_HEAD(, jar_context) contexts;
    json_t *expected; /* by name and value: the scopes that clients have just written */
    json_t *stood_in; /* by stand-in and identity: the cookie, as its context last had it */
    json_t *refused;  /* names of stored cookies that the browser would not take */
    json_t *spent;    /* hashes of remember-me tokens that have a successor */
    struct cookie_causes causes;
    struct cookie_writer client; /* of the command on cookies that is under way */
    bool has_series;
    bool resuming; /* a request that has waited is going on */
    size_t restored;
    STAILQ_HEAD(, serving) servings; /* of cookie_loading.c, with the size of their requests */
    size_t held_bytes;
    char last_target[CDP_ID_SIZE];
    int readings; /* under way */
    struct timer *soon, *regular;
    struct rotation *rotation;
    struct cookie_commands *commands;
};

struct jar_context *jar_context(const struct jar *jar, const char *id); /* NULL if it has gone */
/* As jar_read, for one context. */
void jar_read_context(struct jar *jar, const char *id,
                      void (*on_read)(void *user, const struct error *failure), void *user);
/* Makes `cookie` the present one, unless a client's value would replace one that is hidden. */
void jar_put(struct jar *jar, const char *identity, json_t *cookie, bool by_client);
void jar_remove(struct jar *jar, const char *identity, bool by_client); /* likewise */
/* `by_client` is of the jar or of a context, whichever has the cookie. */
bool jar_hides(const struct jar *jar, const json_t *by_client, const char *identity,
               const json_t *cookie);
void jar_log(struct jar *jar, const json_t *cookie, const char *change,
             const struct cookie_writer *writer);
/* As cookie_causes_expect, and sees to it that a reading follows. `context` may be NULL. */
void jar_expect(struct jar *jar, const struct cookie_writer *writer,
                const struct jar_context *context, json_t *scope);
void jar_mark(json_t *by_client, const char *identity, bool is_by_client);
bool jar_save_changes(struct jar *jar, struct error *err);
void jar_context_free(struct jar_context *context);
