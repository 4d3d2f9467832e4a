/* What a key may do with a session that runs: steer it, decide its requests, release it, or log in
 * through one. A `body` is the JSON of the matching route, not yet checked; see docs/api.md.
 *
 * A call that returns false has been refused at once, and its callback does not fire.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/data/audit_log.h"
#include "orchestrator/server/sessions/starting.h"
#include "orchestrator/store/cluster.h"

struct operators;

struct operators *operators_new(struct registry *registry, struct starting *starting,
                                struct cluster *cluster, struct audit_log *audit);

bool operators_check_command(json_t *body, struct error *err);
/* `session` is from registry_find_running for the same principal. `command` has been checked, or is
 * NULL to change nothing. The result is the state of control, with the tabs. */
void operators_steer(const struct principal *principal, struct active_session *session,
                     json_t *command, result_fn *on_state, void *user);

/* Starts a session that saves the profile of `identity`, for a person to log in. Returns NULL if
 * the call is refused at once; otherwise it is like starting_begin. */
struct start *operators_log_in(struct operators *operators, struct principal *principal,
                               const char *identity, json_t *body, start_fn *on_started, void *user,
                               struct error *err);

/* The requests that wait for a decision on any node, oldest first. */
void operators_list_approvals(struct operators *operators, struct principal *principal,
                              result_fn *on_list, void *user);
bool operators_decide(struct operators *operators, const struct principal *principal,
                      const char *approval, json_t *body, result_fn *on_state, void *user,
                      struct error *err);

/* Ends the session if it is active here and `principal` may see it. Otherwise it does nothing,
 * because releasing a session twice is no mistake. */
bool operators_release(struct operators *operators, const struct principal *principal,
                       const char *id, json_t *body, struct error *err);
