/* What a request for a session may say: the body of POST /v1/sessions. No I/O. */
#pragma once
#include "base/json.h"

/* May normalise it in place, and may be run again on the result. */
bool session_options_check(json_t *options, struct error *err);
