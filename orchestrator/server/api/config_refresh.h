/* Which requests have their node read settings.json again first, so that what was made through
 * another node a moment ago is not refused. Both are false on a server that stands alone. */
#pragma once
#include "orchestrator/http/http.h"

/* Whether a head that met `refusal` is to be judged again once its body has come. Nothing is
 * spooled for an unknown key, so this holds for small bodies alone. */
bool config_refresh_defers(const struct request *request, const struct error *refusal);
/* If true, `go_on` gets the request later. */
bool config_refresh_begin(struct request *request, void (*go_on)(void *request));
