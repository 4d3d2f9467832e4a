/* The keys that sign this server's evidence: the current one, and the retired ones. Both calls give
 * an array of {id, current, publicKey}. They are rare, so they block the loop. */
#pragma once
#include "orchestrator/data/audit_log.h"
#include "orchestrator/server/access/principal.h"
#include "orchestrator/store/config_store.h"

/* Keeps its arguments. A rotation changes `data->signing`. */
struct signing_keys *signing_keys_new(const struct config_store *store, struct audit_log *audit,
                                      struct data_folder *data);

json_t *signing_keys_list(const struct signing_keys *keys, const struct principal *asker,
                          struct error *err);
json_t *signing_keys_rotate(struct signing_keys *keys, const struct principal *asker,
                            struct error *err);
