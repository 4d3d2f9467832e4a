/* The server's settings: a JSON object, from the defaults, the file named by --config, the
 * environment and the flags, each over the one before. docs/operating.md is the reference. */
#pragma once
#include "base/json.h"

#define SETTINGS_DEFAULT_LISTEN "127.0.0.1:9444"

/* `config_path` and `flags` may be NULL. */
json_t *settings_load(const char *config_path, const json_t *flags, struct error *err);

char *settings_data_folder(void); /* from the environment; NULL if it gives none. Free it. */
