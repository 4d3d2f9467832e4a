/* Browserbase's projects, each of which is an identity. */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/server.h"

/* The identity that `project` names, if the key opens it. NULL, or an id that is left from
 * Browserbase, stands for the key's own. Borrowed from the arguments. */
const char *projects_identity(const struct server *server, const json_t *key, const char *project,
                              struct error *err);
json_t *projects_of_key(const struct server *server, const json_t *key); /* an array of names */

bool api_projects_list(struct server *server, struct request *request, struct error *err);
bool api_project_get(struct server *server, struct request *request, struct error *err);
bool api_project_usage(struct server *server, struct request *request, struct error *err);
