#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/server.h"

bool api_key_create(struct server *server, struct request *request, struct error *err);
bool api_keys_list(struct server *server, struct request *request, struct error *err);
bool api_key_revoke(struct server *server, struct request *request, struct error *err);
