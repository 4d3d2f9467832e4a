/* Identities and their routes. server->identities maps each stored name to its checked policy. */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/server.h"

bool identities_load(struct server *server, struct error *err);

/* A copy of the policy in force, or NULL. `default` always exists, and has --allow's entries. */
json_t *identities_policy(const struct server *server, const char *name);
bool identities_not_found(const char *name, struct error *err); /* returns false */
bool identities_too_many_secrets(struct error *err);            /* likewise */
/* For one that the key named `by` has deleted: its sessions end, and its profiles here go. */
void identities_end(struct server *server, const char *name, const char *by);

bool api_identities_list(struct server *server, struct request *request, struct error *err);
bool api_identity_get(struct server *server, struct request *request, struct error *err);
bool api_identity_put(struct server *server, struct request *request, struct error *err);
bool api_identity_delete(struct server *server, struct request *request, struct error *err);
bool api_secrets_list(struct server *server, struct request *request, struct error *err);
bool api_secret_put(struct server *server, struct request *request, struct error *err);
bool api_secret_delete(struct server *server, struct request *request, struct error *err);
