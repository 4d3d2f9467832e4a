/* A response that Chromium has paused, as the parameters of Fetch.requestPaused. No I/O. */
#pragma once
#include "base/json.h"

const char *response_header(const json_t *paused, const char *name); /* NULL if it has none */
bool response_is_redirect(const json_t *paused);
