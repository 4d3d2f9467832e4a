/* The server is one event loop that authenticates, admits, keeps the pool and seals. It holds the
 * keys, so it parses nothing that an agent or a browser sends over CDP. */
#pragma once
#include "orchestrator/data/settings.h"

/* Serves until SIGTERM or SIGINT has ended and sealed every session. With `show_url`, the greeting
 * holds a connect URL with a key that lasts until then. `config_path` names the file that the
 * settings came from, or is NULL. */
bool server_run(const struct settings *settings, const char *config_path, bool show_url,
                struct error *err);
