/* The address by which others reach this server, which may be a reverse proxy's. */
#pragma once
#include "orchestrator/server/server.h"

/* The setting publicUrl, else where it listens; without a final slash. The caller frees it. */
char *address_public(const struct server *server);
