/* The identities in force. `default` always exists, and its policy has the hosts of the setting
 * `allow` added. Thread: the event loop. */
#pragma once
#include "orchestrator/data/audit_log.h"
#include "orchestrator/server/access/identity.h"
#include "orchestrator/server/access/principal.h"
#include "orchestrator/store/config_store.h"
#include "orchestrator/wire/launch_plan.h"

struct identity_events {
    /* It is new or gone, or its policy, secrets or extensions differ. */
    void (*on_changed)(void *user, const char *name);
    /* Fires just before on_changed. Browsers that were launched for the identity are out of date.
     */
    void (*on_extensions_changed)(void *user, const char *name);
    /* The key named `by` has deleted it, so its sessions must end and its profiles must go. Start
     * both inside this call. Another identity may have the name already. */
    void (*on_deleted)(void *user, const char *name, const char *by);
    /* Its sessions must end. `by` is NULL if the pause has been lifted already. */
    void (*on_paused)(void *user, const char *name, const char *by);
    void (*on_packages_arrived)(void *user); /* identities_check_packages may pass now */
};

/* Keeps its arguments. `allow` is the setting. Call it before the store's `start`. */
struct identities *identities_new(uv_loop_t *loop, struct config_store *store,
                                  struct audit_log *audit, const struct data_folder *data,
                                  const json_t *allow);
void identities_subscribe(struct identities *identities, const struct identity_events *events,
                          void *user);

/* Both borrow until the loop goes on, and give NULL if there is none. */
struct identity *identities_find(const struct identities *identities, const char *name);
struct identity *identities_require(const struct identities *identities, const char *name,
                                    struct error *err);
/* A new array of the names that the key opens, with `default` first. */
json_t *identities_names(const struct identities *identities, const struct principal *principal);
/* The identity that a Browserbase project stands for, borrowed. Without `project`, or with an id
 * that was left over from Browserbase, it is the key's own. */
const char *identities_choose_project(const struct identities *identities,
                                      const struct principal *asker, const char *project,
                                      struct error *err);
const char *identities_built_in_date(const struct identities *identities); /* RFC 3339 */

/* Whether sessions may start: the config is recent, and this server can enforce all of it. */
bool identities_check_ready(const struct identities *identities, struct error *err);
/* Whether the packages of the identity's extensions have arrived. */
bool identities_check_packages(const struct identities *identities, const struct identity *identity,
                               struct error *err);
int identities_open_package(const struct identities *identities,
                            const struct launch_extension *extension, struct error *err);
/* A new object of the values that the policy refers to, by name, for a session's host. */
json_t *identities_open_secrets(const struct identities *identities,
                                const struct identity *identity, struct error *err);
/* Gives a browser's settings the client certificates that the policy names. */
bool identities_add_certificates(const struct identities *identities,
                                 const struct identity *identity, struct launch_settings *launch,
                                 struct error *err);
/* Whether that identity, or a package of its, is missing here. False for NULL. */
bool identities_lack(const struct identities *identities, const char *name);

/* Both give policies as documents. */
json_t *identities_list(const struct identities *identities, const struct principal *asker,
                        struct error *err);
json_t *identities_show(const struct identities *identities, const struct principal *asker,
                        const char *name, struct error *err);
/* `text` is the policy as a person wrote it. Both give it in its canonical form. */
json_t *identities_check_policy(const struct identities *identities, const struct principal *asker,
                                const char *name, struct span text, struct error *err);
/* The same, as it would come into force. */
json_t *identities_check_in_force(const struct identities *identities,
                                  const struct principal *asker, const char *name, struct span text,
                                  struct error *err);
void identities_apply(struct identities *identities, struct principal *asker, const char *name,
                      struct span text, result_fn *on_result, void *user);
void identities_delete(struct identities *identities, struct principal *asker, const char *name,
                       result_fn *on_result, void *user);

/* Ends the identity's sessions, and refuses new ones until it is resumed. `reason` may be NULL. The
 * result of both is {name, paused}. */
void identities_pause(struct identities *identities, struct principal *asker, const char *name,
                      const char *reason, result_fn *on_result, void *user);
void identities_resume(struct identities *identities, struct principal *asker, const char *name,
                       result_fn *on_result, void *user);
/* An array of {identity, key, time, reason?}, for the paused identities that the key opens. */
json_t *identities_list_paused(const struct identities *identities, const struct principal *asker,
                               struct error *err);
