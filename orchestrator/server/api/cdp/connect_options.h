/* The query of a URL that starts a session: Vitrine's own parameters, and those of browserless that
 * mean something here. No I/O. */
#pragma once
#include "base/json.h"

/* As the body of POST /v1/sessions, which is still to be checked. */
json_t *connect_options(const json_t *query, struct error *err);
