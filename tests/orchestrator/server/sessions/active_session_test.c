#include "tests/orchestrator/server/sessions/fixture.h"
#include "tests/orchestrator/store/backend.h"

TestSuite(active_session, .init = fixture_open, .fini = fixture_close, .timeout = 60);

static struct outcome one, other;

static void ask(struct active_session *session, struct outcome *outcome) {
    active_session_ask(session, unit_json("{'type': 'report'}"), outcome_result, outcome);
}

static void answer(struct active_session *session, const char *text) {
    json_auto_t *message = unit_json(text);
    active_session_report_answer(session, message);
}

static void count_call(void *calls, struct active_session *session) {
    ++*(int *)calls;
}

Test(active_session, an_answer_reaches_only_its_own_question) {
    struct active_session *session = fixture_run("a", "default");
    ask(session, &one);
    ask(session, &other);
    answer(session, "{'ask': 2, 'state': 'second'}");
    answer(session, "{'ask': 2, 'state': 'again'}");
    cr_assert_eq(one.calls, 0);
    cr_assert_str_eq(json_text_at(other.result, "state"), "second");
}

Test(active_session, a_refusal_keeps_its_kind_if_that_is_known) {
    struct active_session *session = fixture_run("a", "default");
    ask(session, &one);
    ask(session, &other);
    answer(session, "{'ask': 1, 'kind': 3, 'message': 'no'}");
    answer(session, "{'ask': 2, 'kind': 99}");
    cr_assert_eq(one.failure.kind, ERR_DENIED);
    cr_assert_str_eq(one.failure.message, "no");
    cr_assert_eq(other.failure.kind, ERR_SYSTEM);
}

Test(active_session, an_answer_without_a_valid_number_ends_no_wait) {
    struct active_session *session = fixture_run("a", "default");
    int calls = 0;
    active_session_await_finish(session, count_call, &calls);
    active_session_await_start(session, count_call, &calls);
    answer(session, "{}");
    answer(session, "{'ask': -1}");
    answer(session, "{'ask': -2}");
    cr_assert_eq(calls, 0);
}

Test(active_session, its_finish_ends_every_wait_that_was_not_cancelled) {
    struct active_session *session = fixture_run("a", "default");
    int kept = 0, cancelled = 0;
    ask(session, &one);
    active_session_await_finish(session, count_call, &kept);
    active_session_cancel_wait(active_session_await_finish(session, count_call, &cancelled));
    registry_remove(fixture.registry, session);
    cr_assert_eq(one.failure.kind, ERR_CONFLICT);
    cr_assert(kept == 1 && cancelled == 0);
}

Test(active_session, a_reference_that_outlasts_it_gets_refusals) {
    struct active_session *session = active_session_ref(fixture_run("a", "default"));
    struct error err;
    registry_remove(fixture.registry, session);
    ask(session, &one);
    cr_assert_not(backend_await(&one));
    cr_assert_eq(one.failure.kind, ERR_CONFLICT);
    cr_assert_eq(active_session_connect(session, &err), -1);
    active_session_unref(session);
}

Test(active_session, one_that_is_ending_is_described_once_it_is_sealed) {
    struct active_session *session = fixture_run("a", "default");
    fixture_end(session);
    active_session_describe(session, false, outcome_result, &one);
    fixture_settle();
    cr_assert_eq(one.calls, 0);
    json_put(session->record, "sealed", json_true());
    registry_remove(fixture.registry, session);
    cr_assert(json_bool_or(one.result, "sealed", false));
}
