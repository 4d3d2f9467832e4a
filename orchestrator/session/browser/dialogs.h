/* JavaScript dialogs: it logs each and its answer, and knows which are open. */
#pragma once
#include "orchestrator/session/browser/tabs.h"

struct dialogs;
extern const struct part dialogs_part;

struct dialogs_events {
    void (*on_opened)(void *user);
};

struct dialogs *dialogs_new(struct session *session, struct tabs *tabs);
void dialogs_subscribe(struct dialogs *dialogs, const struct dialogs_events *events, void *user);

/* The tab with a dialog that was shown last, or NULL if none has one. */
const struct target *dialogs_find_tab(const struct dialogs *dialogs);
/* That tab's dialog as {tab, kind, message, defaultText}, or NULL. It is borrowed. */
json_t *dialogs_describe(const struct dialogs *dialogs);
/* A dialog that nobody is there to answer would hang the next client that connects. */
void dialogs_dismiss_all(struct dialogs *dialogs);
