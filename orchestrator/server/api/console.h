/* The console's files, which are built into the server, and the words that it shares with reports.
 */
#pragma once

#include "orchestrator/http/http.h"
#include "orchestrator/server/server.h"

bool api_console_file(struct server *server, struct request *request, struct error *err);
bool api_sentences(struct server *server, struct request *request, struct error *err);
