/* The identities' secrets. No call gives a value back, except to start a session.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/server/access/identities.h"

/* Keeps its arguments. */
struct secret_service *secret_service_new(uv_loop_t *loop, struct config_store *store,
                                          struct audit_log *audit, const struct data_folder *data,
                                          const struct identities *identities);

json_t *secret_service_list(const struct secret_service *secrets, const struct principal *asker,
                            const char *identity, struct error *err);
void secret_service_set(struct secret_service *secrets, struct principal *asker,
                        const char *identity, const char *name, struct span value,
                        result_fn *on_result, void *user);
void secret_service_delete(struct secret_service *secrets, struct principal *asker,
                           const char *identity, const char *name, result_fn *on_result,
                           void *user);
