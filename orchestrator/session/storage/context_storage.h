/* The localStorage and IndexedDB of the contexts that clients create. The browser keeps those in
 * memory alone, and the profile's files belong to the default context. So the host copies an
 * origin's data from the default context while a context's first request for a page of that origin
 * waits, and merges the context's changes back when it is saved. */
#pragma once
#include "orchestrator/session/browser/tabs.h"
#include "orchestrator/session/storage/storage_tab.h"

struct context_storage;
extern const struct part context_storage_part;
/* Holds a navigation back until its origin's data has been copied. */
extern const struct request_handler context_storage_requests;

struct context_storage *context_storage_new(struct session *session, struct tabs *tabs,
                                            struct storage_tab *tab);

void context_storage_note_import(struct context_storage *storage, const char *origin);
void context_storage_add(struct context_storage *storage, const char *context);

/* Merges every context into the default one, if the session holds the lease. `on_done` fires once,
 * perhaps before this returns. */
void context_storage_save(struct context_storage *storage, void (*on_done)(void *user), void *user);
/* The same for one context that is about to be disposed of. */
void context_storage_close(struct context_storage *storage, const char *context,
                           void (*on_done)(void *user), void *user);
/* A sentence about the first origin that could not be saved, or NULL. */
const char *context_storage_first_loss(const struct context_storage *storage);
