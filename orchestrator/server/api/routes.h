/* The table of routes. One dispatcher checks the origin, the key and its role before any handler
 * runs, and before any body is read. */
#pragma once
#include "orchestrator/http/http.h"

const struct http_events *routes_events(void); /* the requests' owner is the server */
/* The key or token in a header, or in the URL if the route allows that; else NULL. */
const char *routes_presented_key(const struct request *request);
