/* Ends a session that passes one of its limits (identity/policy/limits.h). Where the session has a
 * cgroup, the kernel holds it to its memory and its share of the processors, and the rest is done
 * here. */
#pragma once
#include "base/os/footprint.h"
#include "identity/policy/limits.h"
#include "orchestrator/session/session.h"

struct watchdog *watchdog_new(struct session *session);
void watchdog_free(struct watchdog *watchdog);
void watchdog_start(struct watchdog *watchdog); /* it watches for as long as the browser lives */
void watchdog_rest(struct watchdog *watchdog, bool resting); /* while no process runs */

/* False if `amount` is over the limit. The session then ends, but never from inside this call. */
bool watchdog_allows(struct watchdog *watchdog, enum limit limit, int64_t amount);
void watchdog_judge(struct watchdog *watchdog, const struct footprint *tree); /* the host's */

/* The gate sees connections that are no request, and the browser requests that need no connection,
 * so each is counted apart. */
enum watchdog_rate { WATCHDOG_REQUESTS, WATCHDOG_CONNECTIONS, WATCHDOG_RATES };
void watchdog_count(struct watchdog *watchdog, enum watchdog_rate rate);

/* Replaces the reason and message of a crash that a limit caused. The new ones are borrowed. */
void watchdog_explain(struct watchdog *watchdog, const char **reason, const char **message);
