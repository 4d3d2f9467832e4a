#include "base/os/stream.h"
#include "tests/support/unit.h"

#include <signal.h>

struct ends {
    int clean, failed;
};

static void on_data(void *user, struct span data) {
    cr_assert_fail("the peer sent nothing");
}

static void on_end(void *user, bool failed) {
    struct ends *ends = user;
    ends->failed += failed;
    ends->clean += !failed;
}

static struct ends after_peer_has_closed(struct span written) {
    static const struct stream_events events = {on_data, NULL, on_end, NULL};
    struct ends ends = {0};
    int pair[2];
    uv_loop_t loop;
    signal(SIGPIPE, SIG_IGN);
    cr_assert_eq(uv_loop_init(&loop), 0);
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair), 0);
    close(pair[1]);
    struct stream *stream = stream_new(&loop, pair[0], &events, &ends);
    stream_write(stream, written);
    uv_run(&loop, UV_RUN_DEFAULT);
    stream_close(stream);
    uv_run(&loop, UV_RUN_DEFAULT);
    cr_assert_eq(uv_loop_close(&loop), 0);
    return ends;
}

Test(stream, a_peer_that_closes_ends_it_cleanly) {
    struct ends ends = after_peer_has_closed(SPAN(""));
    cr_assert(ends.clean == 1 && ends.failed == 0);
}

Test(stream, a_write_that_failed_before_the_clean_end_is_reported) {
    struct ends ends = after_peer_has_closed(SPAN("lost"));
    cr_assert(ends.clean == 1 && ends.failed == 1);
}
