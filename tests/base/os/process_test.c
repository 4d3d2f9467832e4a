#include "base/os/process.h"
#include "tests/support/unit.h"

static void keep_status(void *user, int status) {
    *(int *)user = status;
}

Test(process, a_child_gets_only_the_descriptors_that_are_named) {
    uv_loop_t loop;
    uv_loop_init(&loop);
    AUTO_FD int named = open("/dev/null", O_RDONLY);
    AUTO_FD int stray = fcntl(named, F_DUPFD, 100);
    cr_assert_eq(stray, 100);
    const char *const argv[] = {"/bin/sh", "-c",
                                "test -e /proc/self/fd/3 && ! test -e /proc/self/fd/100", NULL};
    int status = -1;
    struct process_spec spec = {.argv = argv,
                                .fds = (int[]){-1, -1, -1, named},
                                .fd_count = 4,
                                .on_exit = keep_status,
                                .user = &status};
    struct error err;
    cr_assert(process_start(&loop, &spec, &err));
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    cr_expect_eq(status, 0);
}

Test(process, a_bare_name_means_a_program_of_vitrine_and_never_one_on_the_path) {
    uv_loop_t loop;
    uv_loop_init(&loop);
    struct process_spec spec = {.argv = (const char *const[]){"true", NULL}};
    struct error err;
    cr_assert_null(process_start(&loop, &spec, &err));
    assert_contains(err.message, "the program true is missing");
    cr_assert_eq(uv_loop_close(&loop), 0);
}
