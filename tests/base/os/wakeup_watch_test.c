#include "base/os/wakeup_watch.h"
#include "tests/support/unit.h"

#include <signal.h>
#include <sys/wait.h>

static void count(void *user) {
    (*(int *)user)++;
}

static void run_for(uv_loop_t *loop, int64_t ms, const int *until) {
    int passed = 0;
    struct timer *timer = timer_new(loop, count, &passed);
    timer_start(timer, ms);
    while (!passed && !*until)
        uv_run(loop, UV_RUN_ONCE);
    timer_free(timer);
}

Test(wakeup_watch, fires_once_a_sleeping_process_runs) {
    int go[2], trips = 0, status = 0;
    cr_assert_eq(pipe(go), 0);
    pid_t child = fork();
    if (child == 0) {
        raise(SIGSTOP);
        for (volatile bool spin = read(go[0], &status, 1) == 1; spin;)
            continue;
        _exit(0);
    }
    waitpid(child, &status, WUNTRACED);
    kill(child, SIGCONT);
    uv_loop_t *loop = uv_default_loop();
    struct wakeup_watch *tripwire = wakeup_watch_new(loop, count, &trips);
    struct footprint tree = footprint_of_tree(child);
    cr_expect(wakeup_watch_arm(tripwire, &tree, 20));
    run_for(loop, 100, &trips);
    cr_expect_eq(trips, 0);
    cr_expect_eq(write(go[1], "g", 1), 1);
    run_for(loop, 20000, &trips);
    run_for(loop, 100, &(int){0});
    cr_expect_eq(trips, 1);
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
    cr_expect_not(wakeup_watch_arm(tripwire, &tree, 20),
                  "a process that has gone cannot be watched");
    wakeup_watch_free(tripwire);
    uv_run(loop, UV_RUN_NOWAIT);
}

Test(wakeup_watch, refuses_a_tree_whose_processes_are_not_all_listed) {
    struct wakeup_watch *tripwire = wakeup_watch_new(uv_default_loop(), count, NULL);
    struct footprint tree = {.processes = FOOTPRINT_MAX_PIDS};
    for (size_t i = 0; i < FOOTPRINT_MAX_PIDS; i++)
        tree.pids[i] = getpid();
    cr_expect(wakeup_watch_arm(tripwire, &tree, 60000));
    tree.processes++;
    cr_expect_not(wakeup_watch_arm(tripwire, &tree, 60000));
    wakeup_watch_free(tripwire);
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);
}
