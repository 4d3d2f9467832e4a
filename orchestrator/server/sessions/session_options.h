/* What a request for a session may say: the body of POST /v1/sessions. No I/O. */
#pragma once
#include "base/json.h"

/* Clients accept only Browserbase's four regions, and this is the one that means no choice. */
#define SESSION_REGION "us-west-2"

/* May normalise it in place, and may be run again on the result. */
bool session_options_check(json_t *options, struct error *err);
/* For checked options: refuses those that pass only under another policy. */
bool session_options_fit(const json_t *options, const json_t *policy, struct error *err);
json_t *session_options_schema(void); /* as a JSON Schema */
