/* What a guest sends to the outer end of the conduit. Whatever it is, the conduit returns when the
 * channel ends, keeps no memory and no socket, and answers only with whole frames of its own. */
#include "orchestrator/sandbox/inside/conduit.h"
#include "tests/fuzz/fuzz.h"

#include <netinet/in.h>
#include <sys/socket.h>

/* A port that is taken, and at which nobody listens. */
static uint16_t closed_port(int fd) {
    struct sockaddr_in address = {.sin_family = AF_INET};
    assert(bind(fd, (struct sockaddr *)&address, sizeof address) == 0);
    assert(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0);
    return ntohs(address.sin_port);
}

static int next_descriptor(void) {
    AUTO_FD int fd = dup(STDERR_FILENO);
    return fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int pair[2];
    AUTO_FD int gate = socket(AF_INET, SOCK_STREAM, 0);
    assert(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    AUTO_FD int guest = pair[0], outer = pair[1];
    size = size < 4 * KIB ? size : 4 * KIB; /* an opening takes a descriptor */
    assert(write(guest, data, size) == (ssize_t)size && shutdown(guest, SHUT_WR) == 0);
    int before = next_descriptor();
    conduit_dial(outer, closed_port(gate));
    assert(next_descriptor() == before);

    struct conduit_frame frame;
    shutdown(outer, SHUT_WR);
    for (ssize_t got; (got = read(guest, &frame, sizeof frame)) > 0;)
        assert(got == sizeof frame && frame.type == CONDUIT_CLOSE &&
               frame.id < CONDUIT_CONNECTIONS);
    return 0;
}
