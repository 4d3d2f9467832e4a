/* The config as rows of the catalog, but for the extensions. Every call blocks. */
#pragma once
#include "orchestrator/data/audit_log.h"
#include "orchestrator/data/catalog/catalog.h"
#include "orchestrator/store/config_edits.h"

/* Makes admin.key if it or its row is missing. */
bool config_rows_provide_admin(struct catalog *catalog, const struct data_folder *data,
                               struct audit_log *audit, struct error *err);
/* Fills `content`, from config_new. `deletions` gets those that are unfinished: for each identity,
 * the name of the key that deleted it. */
bool config_rows_load(struct catalog *catalog, json_t *content, json_t *deletions,
                      struct error *err);

/* Inside a transaction: stores the entries that `change` names as they are in `excerpt`. An
 * identity that it has deleted is marked as an unfinished deletion. */
bool config_rows_store(struct catalog *catalog, const json_t *excerpt,
                       const struct config_change *change, struct error *err);
/* Clears that mark. This one call does not block. */
void config_rows_finish_deletion(struct catalog *catalog, const char *identity, done_fn *on_done,
                                 void *user);
