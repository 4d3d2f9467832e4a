#include "orchestrator/fleet/nodes/failure_detector.h"

#include <criterion/criterion.h>

#define LOST_MS 6000
#define BEAT_MS 1000

static struct failure_detector seen;
static int64_t now;

static void set_up(void) {
    seen = (struct failure_detector){LOST_MS, json_object(), json_object(), 0, INT64_MAX};
    now = 1000000;
}

static void tear_down(void) {
    json_decref(seen.nodes);
    json_decref(seen.doubts);
}

TestSuite(failure_detector, .init = set_up, .fini = tear_down);

/* One beat later, a listing that has the node "a". Without `instance` its record is not read. */
static void list(const char *etag, const char *instance, const char *state) {
    json_auto_t *beats =
        json_pack("{s{ss si si so*}}", "a", "etag", etag, "size", 1, "ageMs", 0, "record",
                  json_pack("{ss ss}", "instance", instance, "state", state));
    now += BEAT_MS;
    failure_detector_add(&seen, beats, now, now);
}

static void list_silence(int beats) {
    while (beats--)
        list("1", NULL, NULL);
}

static bool is_gone(const char *node, const char *instance) {
    return failure_detector_is_gone(&seen, node, instance, now);
}

Test(failure_detector, silence_makes_a_node_gone_and_a_new_heartbeat_undoes_that) {
    list("1", "x", "running");
    list_silence(5);
    cr_assert_not(is_gone("a", "x"));
    list_silence(1);
    cr_assert(is_gone("a", "x"));
    list("2", NULL, NULL);
    cr_assert_not(is_gone("a", "x"));
}

Test(failure_detector, a_failed_listing_starts_the_count_anew) {
    list("1", "x", "running");
    list_silence(5);
    failure_detector_add(&seen, NULL, now, now);
    list_silence(6);
    cr_assert_not(is_gone("a", "x"));
    list_silence(1);
    cr_assert(is_gone("a", "x"));
}

Test(failure_detector, a_store_that_stalls_without_failing_makes_nobody_gone) {
    list("1", "x", "running");
    now += (int64_t)10 * LOST_MS;
    list_silence(2);
    cr_assert_not(is_gone("a", "x"));
}

Test(failure_detector, an_old_listing_gives_no_verdict) {
    list("1", "x", "left");
    cr_assert(is_gone("a", "x"));
    now += (int64_t)2 * BEAT_MS;
    cr_assert_not(is_gone("a", "x"));
}

Test(failure_detector, an_unknown_instance_is_gone_only_by_a_reading_after_the_question) {
    list("1", "x", "running");
    cr_assert_not(is_gone("a", "newer") || is_gone("a", "older") || is_gone("b", "y"));
    list("2", NULL, NULL);
    cr_assert(is_gone("b", "y"));
    cr_assert_not(is_gone("a", "older"));
    list("3", "newer", "running");
    cr_assert(is_gone("a", "older"));
    cr_assert_not(is_gone("a", "newer"));
}

Test(failure_detector, a_steady_record_is_read_once_in_the_time_to_be_lost) {
    list("1", "x", "running");
    json_auto_t *soon = failure_detector_known(&seen, now + BEAT_MS);
    json_auto_t *later = failure_detector_known(&seen, now + LOST_MS);
    cr_assert(json_at(soon, "a.size") && !json_at(soon, "a.etag"));
    cr_assert_null(json_at(later, "a"));
}
