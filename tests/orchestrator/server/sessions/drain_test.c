#include "orchestrator/server/sessions/drain.h"
#include "tests/orchestrator/server/sessions/fixture.h"

static struct drain *drain;
static int drained;

static void on_drained(void *user) {
    drained++;
}

static void open_drain(void) {
    fixture_open();
    struct queue *queue = queue_new(fixture.loop, &fixture.settings, fixture.registry,
                                    fixture.capacity, &fixture.cluster);
    drain = drain_new(fixture.loop, fixture.registry, fixture.capacity, queue,
                      pool_new(fixture.loop, 0, NULL, NULL), &fixture.cluster, on_drained, NULL);
}

TestSuite(drain, .init = open_drain, .fini = fixture_close, .timeout = 60);

Test(drain, it_lets_a_session_end_by_itself_and_waits_for_the_seal) {
    struct active_session *session = fixture_run("a", "default");
    drain_begin(drain, "test", 3600);
    fixture_settle();
    cr_assert(capacity_is_closed(fixture.capacity));
    cr_assert_eq(session->state, SESSION_RUNNING);
    fixture_end(session);
    fixture_settle();
    cr_assert_eq(drained, 0);
    registry_remove(fixture.registry, session);
    fixture_settle();
    cr_assert_eq(drained, 1);
    drain_begin(drain, "test", 0);
    fixture_settle();
    cr_assert_eq(drained, 1);
}

Test(drain, its_deadline_ends_the_sessions) {
    struct active_session *session = fixture_run("a", "default");
    drain_begin(drain, "test", 1);
    while (session->state == SESSION_RUNNING)
        uv_run(fixture.loop, UV_RUN_ONCE);
    cr_assert_eq(session->state, SESSION_ENDING);
}

Test(drain, a_second_signal_ends_its_patience) {
    struct active_session *session = fixture_run("a", "default");
    drain_begin(drain, "test", 3600);
    drain_begin(drain, "test", 3600);
    fixture_settle();
    cr_assert_eq(session->state, SESSION_ENDING);
}

Test(drain, it_waits_for_requests_that_pass_through) {
    fixture.forwarded = 1;
    drain_begin(drain, "test", 3600);
    fixture_settle();
    cr_assert_eq(drained, 0);
    fixture.forwarded = 0;
    SUBSCRIBERS_EMIT(&fixture.cluster.subscribers, cluster_events, on_forward_ended);
    fixture_settle();
    cr_assert_eq(drained, 1);
}
