/* Finds out who a person is through the company's OpenID provider, by the code flow with PKCE.
 *
 * Nothing is stored meanwhile, so any node can finish what another began. The browser keeps a
 * ticket, UNTIL:RANDOM, and the flow's state, nonce and verifier are MACs of that. The ticket never
 * goes to the provider, so whoever gets hold of a code still lacks it. Thread: the event loop. */
#pragma once
#include "base/os/callback.h"
#include "orchestrator/data/audit_log.h"
#include "orchestrator/data/settings.h"

/* Keeps its arguments. */
struct single_sign_on *single_sign_on_new(uv_loop_t *loop, const struct settings *settings,
                                          const struct data_folder *data, struct audit_log *audit);
bool single_sign_on_is_set_up(const struct single_sign_on *self);

/* Both return false if they refuse at once, and `on_result` then does not fire. */
/* `body` is {redirectUri}, and the result {url, ticket}. */
bool single_sign_on_begin(struct single_sign_on *self, json_t *body, result_fn *on_result,
                          void *user, struct error *err);
/* `body` also has {ticket, state, code}. The result is a person, for sign_ins_begin_person. */
bool single_sign_on_finish(struct single_sign_on *self, json_t *body, result_fn *on_result,
                           void *user, struct error *err);
