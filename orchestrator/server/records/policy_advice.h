/* Holds policies against what an identity's sealed sessions did. The confined `vitrine-learn` reads
 * their logs; orchestrator/learning/ describes its results. Thread: the event loop. */
#pragma once
#include "orchestrator/data/audit_log.h"
#include "orchestrator/server/access/identities.h"
#include "orchestrator/store/session_store.h"

#define POLICY_ADVICE_MAX_SESSIONS 10000

/* Keeps its arguments. */
struct policy_advice *policy_advice_new(uv_loop_t *loop, const struct data_folder *data,
                                        struct audit_log *audit, struct session_store *store,
                                        const struct identities *identities);

struct advice_request {
    const struct principal *principal;
    const char *identity;
    const char *since, *until; /* as the filters of a search; may be NULL */
    struct span policy;        /* the one to test, as a person wrote it; absent to learn one */
};

void policy_advice_give(struct policy_advice *advice, const struct advice_request *request,
                        result_fn *on_result, void *user);
