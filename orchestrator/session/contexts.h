/* The localStorage and IndexedDB of the contexts that clients make. The browser keeps those in
 * memory alone, and the profile's files are the default context's. So an origin's data is copied
 * from the default context while a context's first request for a page of it waits, and what the
 * context has changed is merged back when it is saved. */
#pragma once
#include "orchestrator/session/session.h"

struct contexts *contexts_new(struct session *session);
void contexts_free(struct contexts *contexts);

void contexts_note_stored(struct contexts *contexts, const char *origin); /* by an import */
void contexts_add(struct contexts *contexts, const char *context);
void contexts_attach(struct contexts *contexts, const char *cdp_session); /* of a tab or frame */
/* True if it took a paused request, which it later gives to requests_event. */
bool contexts_event(struct contexts *contexts, const struct cdp_message *event);

/* Merges every context into the default one, if the session holds the lease. What cannot be saved
 * is logged. `on_done` fires once, perhaps before this returns. */
void contexts_save(struct contexts *contexts, void (*on_done)(void *user), void *user);
/* The same for one context that is about to be disposed of, and has the jar read its cookies. */
void contexts_close(struct contexts *contexts, const char *context, void (*on_done)(void *user),
                    void *user);
const char *contexts_unsaved(const struct contexts *contexts); /* the first such loss, or NULL */
