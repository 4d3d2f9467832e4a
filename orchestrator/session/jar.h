/* The session's cookies. The jar is the truth for them, not the profile folder, in which Chromium
 * writes late and leaves session cookies out, and not the browser, which holds only so many. They
 * go in and come out over CDP. Each browser context starts with the jar's, and its changes come
 * back to the jar. */
#pragma once
#include "orchestrator/session/session.h"

struct jar *jar_new(struct session *session);
void jar_free(struct jar *jar);

/* Reads the stored jar and puts it into the browser; the session's start waits for that. */
bool jar_restore(struct jar *jar, struct error *err);
void jar_start(struct jar *jar);
void jar_stop(struct jar *jar);
/* Gives a new context the present cookies, and then answers `ticket`. */
void jar_fill_context(struct jar *jar, const char *context, struct cdp_ticket *ticket);
void jar_note_activity(struct jar *jar); /* cookies may change soon */
/* Before a client's command goes to this target. It keeps the changes of contexts in order. */
void jar_note_command(struct jar *jar, const char *target);

/* Reads every context now, logs what changed, and writes it out if the session holds the lease.
 * `on_read` fires once, also if the browser has gone, perhaps before this returns. */
void jar_read(struct jar *jar, void (*on_read)(void *user, const struct error *failure),
              void *user);
/* Imported localStorage stays in the jar until it has been saved as site data. */
bool jar_forget_origins(struct jar *jar, struct error *err);
