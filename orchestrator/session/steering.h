/* What a person does to the browser other than through its picture: taking control and handing it
 * back, the address bar, tabs and dialogs. */
#pragma once
#include "orchestrator/session/session.h"

/* The server's "steer" note: {ask, key} and the checked body of POST /v1/sessions/ID/control. With
 * no "action" it only looks. */
void steering_receive(struct session *session, json_t *note);
void steering_answer(struct session *session, const json_t *asked); /* with {"state"} */
