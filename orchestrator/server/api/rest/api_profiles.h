/* The routes to an identity's cookie jar and profile versions. Each takes ?context=ID. */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/server.h"

bool api_cookies_prepare(struct server *server, struct request *request, struct error *err);
bool api_cookies_import(struct server *server, struct request *request, struct error *err);
bool api_cookies_get(struct server *server, struct request *request, struct error *err);
bool api_profile_list(struct server *server, struct request *request, struct error *err);
bool api_profile_roll_back(struct server *server, struct request *request, struct error *err);
