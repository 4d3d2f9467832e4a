/* Passes control between the agent and a person. While a person has it, clients' commands wait, and
 * only that person's input reaches the page. A login session begins in its creator's hands, and
 * ends when they let go. */
#pragma once
#include "orchestrator/session/browser/dialogs.h"
#include "orchestrator/session/operator/handoff.h"
#include "orchestrator/session/page/typing.h"

struct takeover;
extern const struct part takeover_part;
extern const struct command_handler takeover_commands;

struct takeover_events {
    void (*on_returned)(void *user); /* the person no longer has control, for whatever reason */
};

struct takeover *takeover_new(struct session *session, struct dialogs *dialogs,
                              struct typing *typing, struct handoff *handoff);
void takeover_subscribe(struct takeover *takeover, const struct takeover_events *events,
                        void *user);

bool takeover_take(struct takeover *takeover, const char *key, bool force, struct error *err);
/* Control returns later, once the holder's last input has reached the page. */
bool takeover_release(struct takeover *takeover, const char *key, struct error *err);
void takeover_revoke(struct takeover *takeover, const char *key);
/* A holder who has no viewer open, and does nothing for a minute, loses control. */
void takeover_set_holder_watching(struct takeover *takeover, bool is_watching);

bool takeover_check_holder(struct takeover *takeover, const char *key, struct error *err);
/* Logs an act of the holder, who may then do it. Takes `fields`. */
bool takeover_log_act(struct takeover *takeover, const char *key, const char *type, json_t *fields,
                      struct error *err);
/* Sends input whose arrival a release waits for. Borrows `params`. False if the page is too far
 * behind. */
bool takeover_send_input(struct takeover *takeover, const char *cdp_session, const char *method,
                         json_t *params);

json_t *takeover_describe(const struct takeover *takeover); /* {holder, handoff} */
