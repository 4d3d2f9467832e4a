/* Takes up the sessions that are not sealed, after a crash, a power cut or a full disk. */
#pragma once
#include "orchestrator/server/server.h"

/* Rejoins the hosts of an earlier server, and seals what has ended meanwhile. Blocks. */
bool recovery_start(struct server *server, struct error *err);
void recovery_retry_seals(struct server *server);
