/* Takes HttpOnly cookies out of a CDP payload, such as an event with a request's headers. No I/O.
 */
#pragma once
#include "base/json.h"

/* Whether a message of this method can carry a cookie, and this payload may. */
bool cookie_filter_applies(const char *method, bool is_event, struct span payload);
/* It goes by the payload's shape, not by method, so it also covers events that Chromium adds. */
void cookie_filter_apply(json_t *payload);
