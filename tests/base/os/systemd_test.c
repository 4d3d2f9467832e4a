#include "base/os/systemd.h"

#include "tests/support/unit.h"

#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

Test(systemd, the_request_reaches_a_socket_with_a_path_or_an_abstract_name) {
    AUTO_SCRATCH struct scratch folder = scratch_new();
    for (int is_abstract = 0; is_abstract <= 1; is_abstract++) {
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        int len = snprintf(address.sun_path, sizeof address.sun_path, "%s%s/notify",
                           is_abstract ? "@" : "", folder.path);
        setenv("NOTIFY_SOCKET", address.sun_path, 1);
        if (is_abstract)
            address.sun_path[0] = '\0';
        AUTO_FD int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        socklen_t size = offsetof(struct sockaddr_un, sun_path) + len;
        cr_assert_eq(bind(fd, (struct sockaddr *)&address, size), 0);
        systemd_extend_timeout(7200);
        char got[64] = "";
        recv(fd, got, sizeof got - 1, MSG_DONTWAIT);
        cr_assert_str_eq(got, "EXTEND_TIMEOUT_USEC=7200000000");
    }
}
