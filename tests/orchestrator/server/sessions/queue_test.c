#include "base/clock.h"
#include "orchestrator/server/sessions/queue.h"
#include "tests/orchestrator/server/sessions/fixture.h"

/* A request is named by its key's letter and a digit, as "a1". */
struct waiting {
    char name[3];
    struct queue_place *place;
    struct active_session *session;
    struct error refusal;
};

static struct queue *queue;
static struct active_session *first, *second; /* they fill the server, and are of the key "x" */
static struct waiting requests[16];
static size_t request_count;
static char turns[64];

static void open_full_server(void) {
    fixture_open();
    queue = queue_new(fixture.loop, &fixture.settings, fixture.registry, fixture.capacity,
                      &fixture.cluster);
    first = fixture_run("x", "default");
    second = fixture_run("x", "default");
}

TestSuite(queue, .init = open_full_server, .fini = fixture_close, .timeout = 60);

static void on_turn(void *user, const struct error *failure) {
    struct waiting *request = user;
    cr_assert(!request->session && !request->refusal.kind, "%s was called twice", request->name);
    if (failure) {
        request->refusal = *failure;
        return;
    }
    size_t len = strlen(turns);
    snprintf(turns + len, sizeof turns - len, "%s ", request->name);
    request->session = fixture_run((char[]){request->name[0], 0}, "default");
}

static struct waiting *join_since(const char *name, int64_t asked_steady_ms) {
    struct waiting *request = &requests[request_count++];
    struct error err;
    TEXT_SET(request->name, name);
    request->place =
        queue_join(queue, (char[]){name[0], 0}, asked_steady_ms, on_turn, request, &err);
    if (!request->place)
        request->refusal = err;
    return request;
}

static struct waiting *join(const char *name) {
    return join_since(name, clock_steady_ms());
}

static void end(struct active_session *session) {
    fixture_end(session);
    fixture_settle();
}

Test(queue, each_ending_lets_the_oldest_request_of_a_key_go) {
    join("a1");
    join("a2");
    fixture_settle();
    cr_assert_str_eq(turns, "");
    end(first);
    cr_assert_str_eq(turns, "a1 ");
    end(second);
    cr_assert_str_eq(turns, "a1 a2 ");
    cr_assert(queue_is_empty(queue));
}

Test(queue, the_key_with_the_fewest_sessions_goes_first) {
    join("x1");
    join("a1");
    end(first);
    cr_assert_str_eq(turns, "a1 ");
}

Test(queue, keys_with_equally_few_sessions_take_turns) {
    struct waiting *a1 = join("a1"), *a2 = join("a2");
    struct waiting *b1 = join("b1");
    join("b2");
    end(first);
    end(a1->session);
    cr_assert_str_eq(turns, "a1 b1 ");
    end(b1->session);
    end(a2->session);
    cr_assert_str_eq(turns, "a1 b1 a2 b2 ");
}

Test(queue, it_takes_its_length_and_refuses_one_more) {
    for (int i = 0; i < 4; i++)
        cr_assert_not_null(join("a1")->place);
    struct waiting *extra = join("a5");
    cr_assert_null(extra->place);
    cr_assert_eq(extra->refusal.kind, ERR_LIMIT);
    assert_contains(extra->refusal.message, "its queue is full");
}

Test(queue, a_length_of_zero_lets_nobody_wait) {
    fixture.settings.queue_length = 0;
    cr_assert_null(join("a1")->place);
    cr_assert(queue_is_empty(queue));
}

Test(queue, a_key_that_fills_it_makes_way_until_the_shares_are_even) {
    struct waiting *a[] = {join("a1"), join("a2"), join("a3"), join("a4")};
    cr_assert_not_null(join("b1")->place);
    assert_contains(a[3]->refusal.message, "its queue is full");
    cr_assert_not(a[2]->refusal.kind);
    cr_assert_not_null(join("b2")->place);
    cr_assert(a[2]->refusal.kind);
    cr_assert_null(join("b3")->place);
    cr_assert_not(a[0]->refusal.kind || a[1]->refusal.kind);
}

Test(queue, a_deadline_counts_from_the_asking_and_needs_no_other_event) {
    struct waiting *patient = join("a1");
    int64_t due_ms = clock_steady_ms() + 50;
    struct waiting *late = join_since("b1", due_ms - 60000);
    while (!late->refusal.kind)
        uv_run(fixture.loop, UV_RUN_ONCE);
    cr_assert_geq(clock_steady_ms(), due_ms);
    assert_contains(late->refusal.message, "none ended within queueSeconds");
    cr_assert_not(patient->refusal.kind);
    end(first);
    cr_assert_str_eq(turns, "a1 ");
}

Test(queue, a_request_that_leaves_frees_its_place_and_hears_nothing) {
    fixture.settings.queue_length = 1;
    struct waiting *gone = join("a1");
    queue_leave(queue, gone->place);
    cr_assert_not_null(join("a2")->place);
    end(first);
    end(second);
    cr_assert_str_eq(turns, "a2 ");
    cr_assert_not(gone->refusal.kind);
}

Test(queue, a_turn_waits_for_fresh_counts_of_the_other_nodes) {
    fixture.is_cluster_stale = true;
    join("a1");
    join("a2");
    fixture_settle();
    cr_assert_eq(fixture.refreshes, 0);
    end(first);
    end(second);
    cr_assert_eq(fixture.refreshes, 1);
    cr_assert_str_eq(turns, "");
    fixture_finish_refresh();
    cr_assert_str_eq(turns, "a1 a2 ");
}

Test(queue, a_stopping_server_keeps_nobody_waiting) {
    fixture.is_cluster_stale = true;
    join("a1");
    join("b1");
    fixture_settle();
    capacity_close(fixture.capacity);
    queue_wake(queue);
    fixture_settle();
    cr_assert_str_eq(turns, "a1 b1 ");
}
