/* Who has control: the agent, or a person. While a person has it, clients' commands wait, and that
 * person's input alone reaches the page. */
#pragma once
#include "orchestrator/session/session.h"

#define TAKEOVER_ABSENCE_MS 60000 /* without a viewer or an act, the holder loses control */

struct takeover *takeover_new(struct session *session);
void takeover_free(struct takeover *takeover);
void takeover_start(struct takeover *takeover); /* a login session begins in its maker's hands */
void takeover_stop(struct takeover *takeover);

const char *takeover_holder(const struct takeover *takeover); /* the key's name, or NULL */
/* The holder once they have acted: until then, what the page reports is still the agent's doing. */
const char *takeover_actor(const struct takeover *takeover);
bool takeover_keeps_session(
    const struct takeover *takeover); /* a person has control, or is awaited */
json_t *takeover_describe(const struct takeover *takeover); /* {holder, handoff} */

bool takeover_take(struct takeover *takeover, const char *key, bool force, struct error *err);
/* Once the holder's last input has reached the page, control returns and `asked` is answered. */
bool takeover_release(struct takeover *takeover, const char *key, json_t *asked, struct error *err);
void takeover_revoke(struct takeover *takeover, const char *key);
void takeover_note_presence(struct takeover *takeover, const char *key);
/* Logs an act of the holder, who may then do it. Takes `fields`. */
bool takeover_record(struct takeover *takeover, const char *key, const char *type, json_t *fields,
                     struct error *err);
bool takeover_check_holder(struct takeover *takeover, const char *key, struct error *err);
/* Sends input whose arrival a release waits for. Borrows `params`. False if the page is too far
 * behind. */
bool takeover_send(struct takeover *takeover, const char *cdp_session, const char *method,
                   json_t *params);

void takeover_request_handoff(struct session *session, const struct cdp_command *command,
                              struct cdp_ticket *ticket);
void takeover_client_left(struct takeover *takeover, const struct cdp_client *client);
/* A client would answer a dialog that is the person's, and could read what they typed into it. */
bool takeover_hides(const struct takeover *takeover, const struct cdp_message *event);
