/* Reads and writes one origin's localStorage and IndexedDB in any browser context. Only a page of
 * that origin can, so the host opens a hidden tab, supplies an empty page for it, and runs
 * storage_tab.js there. No request leaves the tab, and no client learns of it. */
#pragma once
#include "orchestrator/session/session.h"

struct storage_tab *storage_tab_new(struct session *session);
void storage_tab_free(struct storage_tab *tab);

/* `result` is borrowed, and NULL on failure. */
typedef void storage_done_fn(void *user, const json_t *result, const struct error *failure);
struct storage_job {
    const char *context;   /* NULL for the default one */
    const char *origin;    /* as the browser writes it */
    const char *operation; /* one of the script's */
    json_t *input;         /* taken */
    storage_done_fn *on_done;
    void *user;
};
/* One job at a time. `on_done` fires once, never from inside this call, and may start the next. */
void storage_tab_run(struct storage_tab *tab, struct storage_job job);
/* The job under way, if any, fails soon with `why`. */
void storage_tab_abort(struct storage_tab *tab, const struct error *why);

/* Give it every event before any other part. True if it took the event, perhaps for later. */
bool storage_tab_event(struct storage_tab *tab, const struct cdp_message *event);
bool storage_tab_is(const struct storage_tab *tab, struct span target_info);
/* Takes the tab out of a message to a client, as the relay's `filter` hook does. */
bool storage_tab_filter(const struct storage_tab *tab, const char *method,
                        struct cdp_message *message, struct bytes *scratch);
