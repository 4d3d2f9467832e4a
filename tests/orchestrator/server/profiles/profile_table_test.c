#include "base/clock.h"
#include "orchestrator/server/profiles/profile_table.h"
#include "tests/support/unit.h"

static const struct profile_folder shop = {.identity = "shop", .context = "default"};
static const struct profile_folder shop_offers = {.identity = "shop", .context = "default.offered"};
static const struct profile_folder shop_other = {.identity = "shop", .context = "other"};
static const struct profile_folder bank = {.identity = "bank", .context = "default"};

/* The limits of a reader, a writer and a deletion of `folder`, if `use` is the only one. */
static void expect_limits(struct profile_use use, const struct profile_folder *folder, int64_t read,
                          int64_t write, int64_t delete) {
    struct profile_table table = {0};
    profile_table_add(&table, &use);
    cr_expect_eq(profile_table_wait_limit_ms(&table, folder, PROFILE_INTENT_READ), read);
    cr_expect_eq(profile_table_wait_limit_ms(&table, folder, PROFILE_INTENT_WRITE), write);
    cr_expect_eq(profile_table_wait_limit_ms(&table, folder, PROFILE_INTENT_DELETE), delete);
}

Test(profile_table, a_reader_holds_up_nobody) {
    expect_limits((struct profile_use){.folder = shop}, &shop, 0, 0, 0);
    expect_limits((struct profile_use){.folder = shop, .session.is_closing = true}, &shop, 0, 0, 0);
}

Test(profile_table, a_running_writer_gets_a_moment_to_begin_closing_but_holds_up_no_reader) {
    struct profile_use writer = {.folder = shop, .is_writer = true};
    expect_limits(writer, &shop, 0, PROFILE_WRITER_GRACE_MS, PROFILE_WRITER_GRACE_MS);
}

Test(profile_table, everybody_waits_for_a_closing_writer_of_the_same_profile) {
    struct profile_use writer = {.folder = shop, .is_writer = true, .session.is_closing = true};
    int64_t limit_ms = PROFILE_CLOSING_LIMIT_MS;
    expect_limits(writer, &shop, limit_ms, limit_ms, limit_ms);
    expect_limits(writer, &shop_other, 0, 0, 0);
    expect_limits(writer, &bank, 0, 0, 0);
}

Test(profile_table, sessions_wait_for_a_token_that_is_on_its_way) {
    int64_t limit_ms = PROFILE_RENEWAL_LIMIT_MS;
    struct profile_use reader = {.folder = shop, .expects_token = true};
    expect_limits(reader, &shop, 0, 0, 0);
    reader.session.is_closing = true;
    expect_limits(reader, &shop, limit_ms, limit_ms, 0);
    expect_limits((struct profile_use){.folder = shop, .is_renewing = true}, &shop, limit_ms,
                  limit_ms, 0);
}

Test(profile_table, an_edit_holds_up_its_own_profile_alone) {
    struct profile_use edit = {.folder = shop, .is_changing = true};
    expect_limits(edit, &shop, PROFILE_NO_DEADLINE, PROFILE_NO_DEADLINE, PROFILE_NO_DEADLINE);
    expect_limits(edit, &shop_other, 0, 0, 0);
}

Test(profile_table, a_deletion_and_the_offers_of_its_profile_wait_for_each_other) {
    struct profile_use offer = {.folder = shop_offers, .has_edit_lease = true};
    struct profile_use deletion = {.folder = shop, .is_changing = true, .is_deletion = true};
    expect_limits(offer, &shop, 0, 0, PROFILE_NO_DEADLINE);
    expect_limits(deletion, &shop_offers, PROFILE_NO_DEADLINE, PROFILE_NO_DEADLINE,
                  PROFILE_NO_DEADLINE);
}

Test(profile_table, the_removal_of_an_identity_holds_up_all_its_profiles) {
    struct profile_use removal = {.folder = {.identity = "shop"}, .is_changing = true};
    expect_limits(removal, &shop_other, PROFILE_NO_DEADLINE, PROFILE_NO_DEADLINE,
                  PROFILE_NO_DEADLINE);
    expect_limits(removal, &bank, 0, 0, 0);
}

Test(profile_table, the_writers_of_a_deleted_identity_stop_being_writers) {
    struct profile_table table = {0};
    struct profile_use doomed = {.folder = shop, .is_writer = true};
    struct profile_use spared = {.folder = bank, .is_writer = true};
    profile_table_add(&table, &doomed);
    profile_table_add(&table, &spared);
    cr_assert_eq(profile_table_writer(&table, &shop), &doomed);
    profile_table_delete_identity(&table, "shop");
    cr_assert(doomed.is_deleted && !spared.is_deleted);
    cr_assert_null(profile_table_writer(&table, &shop));
    cr_assert_eq(profile_table_writer(&table, &bank), &spared);
}

static void count_call(void *count, const struct error *failure) {
    cr_assert_null(failure);
    ++*(int *)count;
}

static void free_wait(struct profile_wait *wait) {
    profile_wait_free(wait);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

Test(profile_wait, ends_at_the_change_itself_and_needs_no_timer_until_then) {
    uv_loop_t *loop = uv_default_loop();
    struct profile_table table = {0};
    struct profile_use edit = {.folder = shop, .is_changing = true}, reader = {.folder = shop};
    int calls = 0;
    struct profile_wait *wait = profile_wait_new(loop, &table, count_call, &calls);
    cr_assert_not(profile_wait_begin(wait, &shop, PROFILE_INTENT_READ));
    profile_table_add(&table, &edit);
    profile_table_add(&table, &reader);
    cr_assert(profile_wait_begin(wait, &shop, PROFILE_INTENT_READ));
    cr_assert_not(uv_loop_alive(loop));

    profile_table_remove(&table, &reader);
    uv_run(loop, UV_RUN_DEFAULT);
    cr_assert_eq(calls, 0, "another change does not end it");

    profile_table_remove(&table, &edit);
    cr_assert_eq(calls, 0, "it does not fire from inside the call");
    uv_run(loop, UV_RUN_DEFAULT);
    cr_assert_eq(calls, 1);
    free_wait(wait);
}

Test(profile_wait, gives_up_on_a_running_writer_at_the_deadline_which_does_not_start_anew) {
    struct profile_table table = {0};
    struct profile_use writer = {.folder = shop, .is_writer = true};
    int calls = 0;
    int64_t asked_ms = clock_steady_ms();
    struct profile_wait *wait = profile_wait_new(uv_default_loop(), &table, count_call, &calls);
    profile_table_add(&table, &writer);
    bool waits = profile_wait_begin(wait, &shop, PROFILE_INTENT_WRITE);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    cr_assert_eq(calls, waits);
    cr_assert_geq(clock_steady_ms() - asked_ms, PROFILE_WRITER_GRACE_MS);
    cr_assert_not(profile_wait_begin(wait, &shop, PROFILE_INTENT_WRITE));

    writer.session.is_closing = true;
    cr_assert(profile_wait_begin(wait, &shop, PROFILE_INTENT_WRITE), "a closing one gets longer");
    free_wait(wait);
    cr_assert_eq(calls, waits, "a wait that is freed stays silent");
}
