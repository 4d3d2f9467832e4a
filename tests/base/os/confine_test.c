#include "base/os/confine.h"
#include "tests/support/unit.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* Returns which of opening a file (1) and making a socket (2) still work. */
static int abilities_under(enum confinement level) {
    pid_t child = fork();
    if (child == 0) {
        struct error err;
        int able = confine_self(level, &err) ? 0 : 4;
        able |= open("/dev/null", O_RDONLY) >= 0 ? 1 : 0;
        able |= socket(AF_UNIX, SOCK_STREAM, 0) >= 0 ? 2 : 0;
        syscall(SYS_exit_group, able);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

Test(confine, each_level_takes_away_what_it_says) {
    cr_assert_eq(abilities_under(CONFINE_DESCRIPTORS), 0);
    cr_assert_eq(abilities_under(CONFINE_FILES), 1);
}
