/* A secret's way out: its placeholder becomes the value in a request, or in a client's answer to an
 * HTTP challenge. */
#pragma once
#include "orchestrator/session/session.h"

struct secret_use *secret_use_new(struct session *session);
void secret_use_free(struct secret_use *use);

/* Logs each secret that a paused request uses, and adds to the parameters of its
 * Fetch.continueRequest. If those then have interceptResponse, give the response to echoes.h. */
bool secret_use_in_request(struct secret_use *use, const json_t *paused, json_t *onward,
                           struct error *err);

void secret_use_note_challenge(struct secret_use *use,
                               const struct cdp_message *event); /* on its way to a client */
/* For a client's Fetch.continueRequest and Fetch.continueWithAuth. May change the parameters. */
bool secret_use_admit(struct secret_use *use, const struct cdp_command *command, struct error *err);
