/* One client's connection over the bridge. Before a command that names local files goes on, they
 * are staged; before a download is reported complete, it is fetched into the folder that the client
 * set. Paths come from the client's commands alone. A client of another user gets no such help. */
#pragma once
#include "orchestrator/cli/bridge/bridge.h"

/* Answers the request, unless it fails. */
bool bridge_connection_open(struct bridge *bridge, struct request *request, struct error *err);
