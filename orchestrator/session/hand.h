/* The pointer, keys and text of the person in control: logged, and sent to the tab on show. */
#pragma once
#include "orchestrator/session/session.h"

/* One of three commands of the Input domain. False if it is dropped, as anyone else's is. */
bool hand_input(struct session *session, const char *key, const char *method, json_t *params);
