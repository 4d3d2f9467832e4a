/* The host's own view of the browser: it attaches to every tab, cross-site frame and worker, logs
 * where they go, and tells the capture which tab is being worked in. */
#pragma once
#include "orchestrator/session/session.h"

struct tabs *tabs_new(struct session *session);
void tabs_free(struct tabs *tabs);

void tabs_launch(struct tabs *tabs); /* one session_step, once the first tab answers */
void tabs_start(struct tabs *tabs);
void tabs_event(struct tabs *tabs, const struct cdp_message *event);
void tabs_note_command(struct tabs *tabs, const struct cdp_command *command);

/* Tabs count from 1 in the order of opening. A frame gives its tab's number, anything else 0. */
int tabs_number(const struct tabs *tabs, const char *target);
bool tabs_is_top_frame(const struct tabs *tabs, const char *frame);
/* The browser context of a target, by its id or by the host's session on it: "" for the default
 * one, and NULL if there is no such target. */
const char *tabs_context(const struct tabs *tabs, const char *target, const char *cdp_session);
/* Sends a command to every tab and frame. Borrows `params`, which may be NULL. */
void tabs_call_all(struct tabs *tabs, const char *method, json_t *params);

/* Steps through the host's sessions on a tab and its frames: that of `target`, else the one shown.
 */
const char *tabs_session(const struct tabs *tabs, const char *target, size_t index);
const char *tabs_each_session(const struct tabs *tabs, size_t index);     /* of all, workers too */
const char *tabs_session_on(const struct tabs *tabs, const char *target); /* NULL if it has none */

/* For a person in control. Where a tab is named by its number, 0 is the one on show. */
int tabs_shown(const struct tabs *tabs);
size_t tabs_count(const struct tabs *tabs);
const char *tabs_cdp_session(const struct tabs *tabs,
                             int number);                     /* NULL if there is no such tab */
const char *tabs_target(const struct tabs *tabs, int number); /* its id, or NULL */
int tabs_with_dialog(const struct tabs *tabs);                /* 0 if none has one */
json_t *tabs_describe(const struct tabs *tabs, const json_t *target_infos); /* {tabs, dialog} */
void tabs_show(struct tabs *tabs, int number);
void tabs_open_beside(struct tabs *tabs, int number);       /* with the same cookies */
void tabs_expect_navigation(struct tabs *tabs, int number); /* which is then not the page's own */

/* With no client to answer it, a dialog would hang the next one that connects. */
void tabs_dismiss_dialogs(struct tabs *tabs);
