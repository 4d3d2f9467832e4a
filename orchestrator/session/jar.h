/* The session's cookies. The jar is the truth for them, not the profile folder, in which Chromium
 * writes late and leaves session cookies out. They go in and come out over CDP. */
#pragma once
#include "orchestrator/session/session.h"

struct jar *jar_new(struct session *session);
void jar_free(struct jar *jar);

/* Reads the stored jar and puts it into the browser; the session's start waits for that. */
bool jar_restore(struct jar *jar, struct error *err);
void jar_start(struct jar *jar);
void jar_stop(struct jar *jar);
/* Gives a new context the cookies that the session started with, and then answers `ticket`. */
void jar_fill_context(struct jar *jar, const char *context, struct cdp_ticket *ticket);
void jar_note_activity(struct jar *jar); /* cookies may change soon */

/* Reads the cookies now, logs what changed, and writes them out if the session holds the lease.
 * `on_read` fires once, also if the browser has gone, perhaps before this returns. */
void jar_read(struct jar *jar, void (*on_read)(void *user, const struct error *failure),
              void *user);
/* Imported localStorage stays in the jar until it has been saved as site data. */
bool jar_forget_origins(struct jar *jar, struct error *err);
/* The site data that is still to be seeded; borrowed until the next jar_put_origins. */
const json_t *jar_origins(const struct jar *jar);
/* Takes `origins`, and writes the jar out if the session holds the lease. */
bool jar_put_origins(struct jar *jar, json_t *origins, struct error *err);
