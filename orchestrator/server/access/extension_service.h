/* Installing and removing the identities' extensions. A package comes from outside, so only a
 * confined child reads it. Thread: the event loop. */
#pragma once
#include "orchestrator/server/access/identities.h"

/* Keeps its arguments. `sandbox_uid` is the user that the child becomes if the server is root. */
struct extension_service *extension_service_new(uv_loop_t *loop, struct config_store *store,
                                                struct audit_log *audit,
                                                const struct data_folder *data,
                                                const struct identities *identities,
                                                uid_t sandbox_uid);

json_t *extension_service_list(const struct extension_service *extensions,
                               const struct principal *asker, const char *identity,
                               struct error *err);
bool extension_service_check_name(const char *name, struct error *err);
/* An unnamed file, into which the caller writes a package. */
int extension_service_make_file(const struct extension_service *extensions, struct error *err);
/* `fd` is that file, and stays open until `on_result`. With `drive`, the extension may drive its
 * own session. */
void extension_service_install(struct extension_service *extensions, struct principal *asker,
                               const char *identity, const char *name, int fd, bool drive,
                               result_fn *on_result, void *user);
void extension_service_remove(struct extension_service *extensions, struct principal *asker,
                              const char *identity, const char *name, result_fn *on_result,
                              void *user);
