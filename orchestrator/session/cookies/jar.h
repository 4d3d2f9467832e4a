/* The session's cookies. The jar is the authority on them. The profile folder cannot be, because
 * Chromium writes it late and leaves session cookies out, and the browser holds only so many. Each
 * browser context starts with the jar's cookies, and its changes come back to the jar.
 *
 * The structs are open to the other modules of this folder. Each map in them has its keys from
 * cookie_identity. */
#pragma once
#include "identity/cookies/cookie_mirror.h"
#include "orchestrator/session/cookies/cookie_causes.h"
#include "orchestrator/session/core/parts.h"
#include "orchestrator/session/core/state.h"

#include <sys/queue.h>

extern const struct part jar_part;

struct jar_context {
    LIST_ENTRY(jar_context) link;
    char id[CDP_ID_SIZE]; /* "" for the default context */
    struct cookie_mirror mirror;
    json_t *by_client; /* which of its cookies have a value that a client gave */
    json_t *loading;   /* the list of cookies that the loader is putting in, or NULL */
    bool is_clearing;  /* a client's command is removing its cookies */
    struct digest last_reading;
};

struct jar_events {
    void (*on_write_expected)(void *user); /* only a reading will tell whether it happened */
    void (*on_put)(void *user, const json_t *cookie);
};

struct jar {
    struct session *session;
    json_t *cookies;   /* of each cookie, the latest change in any context */
    json_t *by_client; /* as a context's */
    bool is_changed;   /* since it was last saved */
    LIST_HEAD(, jar_context) contexts;
    struct cookie_causes causes;
    struct cookie_writer client; /* whose command on cookies is under way */
    struct subscribers subscribers;
};

struct jar *jar_new(struct session *session);
void jar_subscribe(struct jar *jar, const struct jar_events *events, void *user);

void jar_add_context(struct jar *jar, const char *id);
void jar_remove_context(struct jar_context *context);
struct jar_context *jar_find_context(const struct jar *jar, const char *id); /* or NULL */
bool jar_has_several_contexts(const struct jar *jar);
/* The parameters of a Storage command for this context. */
json_t *jar_context_params(const char *id);

/* Whether clients may not see this cookie's value. `by_client` is the map of the jar or of a
 * context, whichever has the cookie. */
bool jar_hides(const struct jar *jar, const json_t *by_client, const char *identity,
               const json_t *cookie);
void jar_mark(json_t *by_client, const char *identity, bool is_by_client);
/* A client can neither replace nor remove a hidden cookie. */
void jar_put(struct jar *jar, const char *identity, json_t *cookie, bool is_by_client);
void jar_remove(struct jar *jar, const char *identity, bool is_by_client);

/* `writer` is about to write `scope` in `context`, or in any context if that is NULL. */
void jar_expect(struct jar *jar, const struct cookie_writer *writer,
                const struct jar_context *context, json_t *scope);
void jar_log(struct jar *jar, const json_t *cookie, const char *change,
             const struct cookie_writer *writer);
