/* Fresh storage for the contract suite. It is the fleet's backend if STORE_PORT names the port of
 * an S3 store on loopback, as tests/fleet/contract.test.mjs arranges, and else the local one. Each
 * test has a process of its own, and the storage lasts as long as that. */
#pragma once
#include "orchestrator/store/storage.h"

struct storage *backend_open(void); /* started; for a suite's `.init` or a test */
void backend_remove(void);          /* its files; for a suite's `.fini` */

uv_loop_t *backend_loop(void);
struct data_folder *backend_data(void);
const char *backend_node(void); /* the ids of its sessions begin with this and a dash */

/* The `user` of the two callbacks below. */
struct outcome { /* starts zeroed */
    int calls;
    bool failed;
    struct error failure;
    json_t *result; /* a reference of its own */
};

done_fn outcome_done;
result_fn outcome_result;

/* Asserts that the callback has not fired yet, and runs the loop until it has. Returns whether the
 * work succeeded. */
bool backend_await(struct outcome *outcome);

/* Runs the loop until `condition` holds. A test's timeout ends a wait that would last for ever. */
#define BACKEND_UNTIL(condition) \
    while (!(condition))         \
    uv_run(backend_loop(), UV_RUN_ONCE)
