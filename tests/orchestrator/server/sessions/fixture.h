/* The parts of a server that decide on sessions, without storage, hosts or HTTP. Each test has a
 * process of its own, and the fixture lasts as long as that. */
#pragma once
#include "orchestrator/server/sessions/capacity.h"
#include "tests/support/unit.h"

struct fixture {
    uv_loop_t *loop;
    struct settings settings; /* a test may change the limits at any time */
    struct registry *registry;
    struct identities *identities;
    struct capacity *capacity;
    struct cluster cluster;

    /* What the stand-ins for storage answer. */
    bool is_config_stale, is_cluster_stale, has_room_elsewhere;
    size_t sessions_elsewhere;
    size_t forwarded;
    int refreshes; /* how often the cluster was asked for one */
};

extern struct fixture fixture;

void fixture_open(void); /* with room for two sessions, and for four requests that wait a minute */
void fixture_close(void);

/* `policy` is as for unit_json, and has the identity's name. */
const struct policy *fixture_apply(const char *policy);
struct active_session *fixture_run(const char *key, const char *identity); /* it has no host */
void fixture_end(struct active_session *session);
void fixture_finish_refresh(void);
void fixture_settle(void); /* runs the loop until nothing more is due at once */
