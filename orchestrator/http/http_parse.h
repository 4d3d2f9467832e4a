/* Reads a request from llhttp's pieces, within the limits of http.h. */
#pragma once
#include <llhttp.h>

const llhttp_settings_t *http_parse_callbacks(void); /* the parser's data is its connection */
