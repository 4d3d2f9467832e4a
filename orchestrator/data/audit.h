/* The server-wide audit log: chained like an action log, with each entry signed. An act is written
 * before it is done, and is refused if it cannot be. Entries are synced to disk just afterwards,
 * off the loop. */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/server.h"

/* Refuses a log that has lost its end; see recorder/evidence/audit_head.h. */
bool audit_open(struct server *server, struct error *err);
void audit_finish(struct server *server); /* blocks; once the loop has stopped */
/* Takes `fields`. `key` is the name of the API key that acts; NULL for the server itself. */
bool audit_write(struct server *server, const char *key, const char *type, json_t *fields,
                 struct error *err);
/* The same key looking at the same thing within a minute makes one entry: players ask in many
 * ranges. */
bool audit_viewing(const struct request *request, const char *what, struct error *err);
int64_t audit_size(const struct server *server);                 /* in bytes */
bool audit_sync(const struct server *server, struct error *err); /* blocks; for any thread */

/* Answers with the report of `vitrine-evidence KIND`. Takes `order`. */
bool audit_run_check(struct request *request, const char *kind, json_t *order, struct error *err);

bool api_audit_read(struct server *server, struct request *request, struct error *err);
bool api_audit_verify(struct server *server, struct request *request, struct error *err);
bool api_signing_keys(struct server *server, struct request *request, struct error *err);
bool api_signing_rotate(struct server *server, struct request *request, struct error *err);
