/* Ends a session that passes one of its limits (identity/policy/limits.h). Where the session has a
 * cgroup, the kernel holds it to its memory and its share of the processors, and the watchdog does
 * the rest. It watches from the session's start for as long as the browser lives. */
#pragma once
#include "base/os/footprint.h"
#include "identity/policy/limits.h"
#include "orchestrator/session/core/parts.h"
#include "orchestrator/session/core/state.h"

struct watchdog;
extern const struct part watchdog_part;

struct watchdog *watchdog_new(struct session *session);
/* While none of the session's processes runs, the watchdog need not look at them. */
void watchdog_set_resting(struct watchdog *watchdog, bool is_resting);

/* False if `amount` is over the limit. The session then ends, but never from inside this call. */
bool watchdog_allows(struct watchdog *watchdog, enum limit limit, int64_t amount);
/* `tree` is the footprint of the host and all its descendants. */
void watchdog_check(struct watchdog *watchdog, const struct footprint *tree);

/* The gate sees connections that are no request, and the browser makes requests that need no
 * connection, so the two are counted apart. */
enum watchdog_rate { WATCHDOG_REQUESTS, WATCHDOG_CONNECTIONS, WATCHDOG_RATES };
void watchdog_count(struct watchdog *watchdog, enum watchdog_rate rate);

/* If the session is ending for a crash that a limit caused, makes the limit its reason. */
void watchdog_explain_crash(struct watchdog *watchdog);
