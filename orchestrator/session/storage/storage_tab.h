/* Reads and writes one origin's localStorage and IndexedDB in any browser context. Only a page of
 * that origin can do so. So the host opens a hidden tab, supplies an empty page for it, and runs
 * storage_tab.js there. No request leaves the tab, and no client learns of it. */
#pragma once
#include "orchestrator/session/browser/interceptor.h"
#include "orchestrator/session/core/command_handler.h"

struct storage_tab;
/* Its row has to come first, because it holds some events back from all other parts. */
extern const struct part storage_tab_part;
extern const struct command_handler storage_tab_commands;

/* It gives the events that it has held back to `parts`. */
struct storage_tab *storage_tab_new(struct session *session, struct interceptor *interceptor,
                                    const struct parts *parts);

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
