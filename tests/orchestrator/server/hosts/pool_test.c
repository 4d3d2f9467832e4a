#include "base/os/process.h"
#include "orchestrator/server/hosts/pool.h"
#include "orchestrator/wire/messages.h"
#include "tests/support/unit.h"

#define DEFAULT_WIDTH 1280

/* A stand-in for a host's process. Its settings differ only in the width and the profile. */
struct fake_host {
    struct host_link link; /* first, so that it leads to the host */
    struct launch_settings settings;
    int far_fd; /* the host's end of the channel */
    bool was_discarded;
};

static uv_loop_t *loop;
static struct pool *pool;
static struct fake_host hosts[64];
static size_t started;
static struct digest installed = {"first"};
static int default_width = DEFAULT_WIDTH;
static int64_t site_version; /* 0 while no profile has site data */
static bool cannot_start;

static struct launch_settings with_width(int width) {
    return (struct launch_settings){.viewport = {width, 720}};
}

static struct host_link *start(void *user, const struct launch_settings *settings,
                               struct error *err) {
    static const struct channel_events unheard;
    if (cannot_start) {
        error_set(err, ERR_UNAVAILABLE, "no browser");
        return NULL;
    }
    cr_assert_lt(started, COUNT(hosts));
    struct fake_host *host = &hosts[started++];
    int near_fd;
    cr_assert(process_socket_pair(&near_fd, &host->far_fd, err));
    host->link = (struct host_link){.stamp = installed,
                                    .channel = channel_new(loop, near_fd, &unheard, NULL)};
    host->settings = *settings;
    return &host->link;
}

static void discard(void *user, struct host_link *link, done_fn *on_done, void *done_user) {
    ((struct fake_host *)link)->was_discarded = true;
    callback_done(loop, on_done, done_user, NULL);
}

static struct digest stamp(void *user, enum browser_engine engine) {
    return installed;
}

static void default_settings(void *user, struct launch_settings *out) {
    *out = with_width(default_width);
}

static bool latest_site(void *user, struct launch_profile *profile) {
    profile->version = site_version;
    return site_version > 0;
}

static void settle(void) {
    for (int turn = 0; turn < 4; turn++)
        uv_run(loop, UV_RUN_NOWAIT);
}

static void open_pool(size_t size) {
    static const struct pool_supply supply = {start, discard, stamp, default_settings, latest_site};
    loop = uv_default_loop();
    pool = pool_new(loop, size, &supply, NULL);
    settle();
}

static void say(size_t host, const char *type) {
    const struct host_link *link = &hosts[host].link;
    json_auto_t *message = json_object();
    link->events->on_message(link->user, type, message);
    settle();
}

static void leave(size_t host) {
    hosts[host].link.events->on_gone(hosts[host].link.user);
    host_link_hand_to(&hosts[host].link, NULL, NULL);
    settle();
}

/* Has each host that the pool starts become ready, until it starts no more. */
static void fill(void) {
    static size_t next;
    pool_refill(pool);
    settle();
    for (; next < started; next++)
        if (hosts[next].link.events)
            say(next, MESSAGE_READY);
}

static bool was_told_to_end(size_t host) {
    char sent[256];
    ssize_t len = recv(hosts[host].far_fd, sent, sizeof sent, MSG_DONTWAIT | MSG_PEEK);
    return len > 0 && memmem(sent, (size_t)len, "\"end\"", 5);
}

static size_t take(int width) {
    struct launch_settings settings = with_width(width);
    struct error err;
    struct host_link *link = pool_take(pool, &settings, &err);
    cr_assert_not_null(link);
    host_link_hand_to(link, NULL, NULL);
    return (size_t)((struct fake_host *)link - hosts);
}

static void expect(int width, const char *context, bool saves_profile) {
    struct launch_settings settings = with_width(width);
    pool_expect(pool, &settings, "shop", context, saves_profile);
    fill();
}

TestSuite(pool, .timeout = 60);

Test(pool, it_fills_to_its_size_one_browser_at_a_time) {
    open_pool(2);
    pool_refill(pool);
    settle();
    cr_assert_eq(started, 1);
    say(0, MESSAGE_READY);
    cr_assert_eq(started, 2);
    say(1, MESSAGE_READY);
    cr_assert_eq(started, 2);
    cr_assert_eq(pool_ready_count(pool), 2);
}

Test(pool, a_size_of_zero_keeps_no_browser_for_anyone) {
    open_pool(0);
    expect(500, "default", false);
    cr_assert_eq(started, 0);
    cr_assert_eq(take(DEFAULT_WIDTH), 0);
    cr_assert(pool_is_empty(pool));
}

Test(pool, it_gives_a_ready_browser_then_a_starting_one_then_a_new_one) {
    open_pool(2);
    say(0, MESSAGE_READY);
    cr_assert_eq(take(DEFAULT_WIDTH), 0);
    cr_assert_eq(take(DEFAULT_WIDTH), 1);
    cr_assert_eq(started, 2);
    cr_assert_eq(take(DEFAULT_WIDTH), 2);
}

Test(pool, it_replaces_a_browser_that_was_taken) {
    open_pool(1);
    fill();
    take(DEFAULT_WIDTH);
    while (started < 2)
        uv_run(loop, UV_RUN_ONCE);
    cr_assert_not(was_told_to_end(0));
    cr_assert_eq(hosts[1].settings.viewport.width, DEFAULT_WIDTH);
}

Test(pool, it_grows_with_misses_up_to_a_limit_and_shrinks_back) {
    open_pool(1);
    fill();
    for (int session = 0; session < 10; session++)
        take(DEFAULT_WIDTH);
    fill();
    cr_assert_eq(pool_ready_count(pool), 1 + POOL_SPARES_FOR_EACH);
    for (size_t left = POOL_SPARES_FOR_EACH; left;) {
        pool_shrink(pool);
        settle();
        left /= 2;
        cr_assert_eq(pool_ready_count(pool), 1 + left);
    }
}

Test(pool, other_settings_get_a_browser_of_their_own) {
    open_pool(2);
    fill();
    cr_assert_eq(take(500), 2);
    expect(500, "default", false);
    cr_assert_eq(pool_ready_count(pool), 3);
    cr_assert_eq(take(500), 3);
}

Test(pool, past_its_limit_it_drops_the_settings_that_were_asked_for_longest_ago) {
    open_pool(1);
    fill();
    for (int i = 1; i <= POOL_OTHER_SETTINGS; i++)
        expect(500 + i, "default", false);
    cr_assert_eq(pool_ready_count(pool), 1 + POOL_OTHER_SETTINGS);
    expect(501, "default", false);
    expect(900, "default", false);
    cr_assert_eq(pool_ready_count(pool), 1 + POOL_OTHER_SETTINGS);
    for (size_t host = 0; host < started; host++)
        cr_assert_eq(was_told_to_end(host), hosts[host].settings.viewport.width == 502);
}

Test(pool, a_browser_from_before_an_upgrade_gets_no_session) {
    open_pool(1);
    fill();
    installed = (struct digest){"second"};
    cr_assert_eq(take(DEFAULT_WIDTH), 1);
    fill();
    cr_assert(was_told_to_end(0));
    cr_assert_eq(take(DEFAULT_WIDTH), 2);
}

Test(pool, it_follows_the_default_identity) {
    open_pool(1);
    fill();
    default_width = 800;
    fill();
    cr_assert(was_told_to_end(0));
    cr_assert_eq(take(800), 1);
    cr_assert_eq(take(DEFAULT_WIDTH), 2);
}

Test(pool, it_keeps_a_browser_with_the_latest_site_data_of_a_profile) {
    open_pool(1);
    expect(DEFAULT_WIDTH, "default", true);
    cr_assert_eq(started, 1);
    site_version = 1;
    fill();
    cr_assert_eq(hosts[1].settings.profile.version, 1);
    site_version = 2;
    fill();
    cr_assert(was_told_to_end(1));
    cr_assert_eq(hosts[2].settings.profile.version, 2);
    cr_assert_eq(take(DEFAULT_WIDTH), 0, "a session without the profile must not get its data");
}

Test(pool, a_named_context_gets_a_browser_only_after_its_second_session) {
    open_pool(1);
    site_version = 1;
    expect(DEFAULT_WIDTH, "work", true);
    cr_assert_eq(started, 1);
    expect(DEFAULT_WIDTH, "work", true);
    cr_assert_str_eq(hosts[1].settings.profile.context, "work");
}

Test(pool, it_forgets_only_the_identity_that_has_gone) {
    open_pool(1);
    site_version = 1;
    expect(DEFAULT_WIDTH, "default", true);
    pool_forget(pool, "another");
    settle();
    cr_assert_not(was_told_to_end(1));
    pool_forget(pool, "shop");
    settle();
    cr_assert(was_told_to_end(1));
    cr_assert_not(was_told_to_end(0));
}

Test(pool, a_profile_that_stops_its_browser_is_not_tried_again) {
    open_pool(1);
    site_version = 1;
    expect(DEFAULT_WIDTH, "default", true);
    say(1, MESSAGE_ENDING);
    leave(1);
    fill();
    cr_assert(hosts[1].was_discarded);
    cr_assert_eq(started, 2);
}

Test(pool, a_failure_to_start_reaches_the_session_that_asked) {
    cannot_start = true;
    open_pool(1);
    struct launch_settings settings = with_width(DEFAULT_WIDTH);
    struct error err;
    cr_assert_null(pool_take(pool, &settings, &err));
    cr_assert_str_eq(err.message, "no browser");
}

static void count_call(void *calls) {
    ++*(int *)calls;
}

Test(pool, once_stopped_it_reports_when_its_last_host_has_left) {
    int emptied = 0;
    open_pool(2);
    say(0, MESSAGE_READY);
    pool_stop(pool, count_call, &emptied);
    settle();
    cr_assert(was_told_to_end(0) && was_told_to_end(1));
    leave(0);
    cr_assert_eq(emptied, 0);
    leave(1);
    cr_assert_eq(emptied, 1);
    fill();
    cr_assert_eq(started, 2);
}
