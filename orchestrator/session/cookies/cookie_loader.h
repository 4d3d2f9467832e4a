/* Puts the jar's cookies into the browser: as many as fit when a context is new, and the others
 * before a request goes to their host. Each callback fires once, perhaps before the call returns.
 */
#pragma once
#include "orchestrator/session/browser/interceptor.h"
#include "orchestrator/session/cookies/jar_reader.h"

struct cookie_loader;
extern const struct part cookie_loader_part;
/* Holds a request back until the cookies for its host are in the browser. */
extern const struct request_handler cookie_loader_requests;

struct cookie_loader *cookie_loader_new(struct session *session, struct jar *jar,
                                        struct jar_reader *reader,
                                        const struct remember_me *tokens);

/* Adds a new context to the jar, and gives it the jar's present cookies. */
void cookie_loader_fill(struct cookie_loader *loader, const char *context,
                        void (*on_done)(void *user), void *user);
/* Loads the cookies for each host in the array `hosts`, in every context. */
void cookie_loader_serve(struct cookie_loader *loader, const json_t *hosts,
                         void (*on_done)(void *user), void *user);

/* The names of the stored cookies that the browser would not take at the start. It is borrowed. */
json_t *cookie_loader_rejected(const struct cookie_loader *loader);
/* The host of a URL, as a cookie's domain has it; NULL if there is none. */
json_t *cookie_host_of(struct span url);
