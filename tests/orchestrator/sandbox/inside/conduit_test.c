#include "orchestrator/sandbox/inside/conduit.h"
#include "tests/support/unit.h"

#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

struct rig {
    int channel[2], browser_side, gate_side;
    uint16_t browser_port, gate_port;
    pthread_t guest, outer;
};

static int listen_at_any_port(uint16_t *port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 8) == 0);
    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    *port = ntohs(address.sin_port);
    return fd;
}

static void *run_guest(void *user) {
    conduit_accept(((struct rig *)user)->channel[0], ((struct rig *)user)->browser_side);
    return NULL;
}

static void *run_outer(void *user) {
    conduit_dial(((struct rig *)user)->channel[1], ((struct rig *)user)->gate_port);
    return NULL;
}

static void connect_through(const struct rig *rig, int *browser, int *gate) {
    struct sockaddr_in address = {AF_INET, htons(rig->browser_port), {htonl(INADDR_LOOPBACK)}, {0}};
    *browser = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert(connect(*browser, (struct sockaddr *)&address, sizeof address) == 0);
    *gate = accept(rig->gate_side, NULL, NULL);
}

/* Sends counting bytes until every buffer on the way is full. */
static size_t fill(int fd) {
    unsigned char chunk[251 * 64];
    size_t total = 0;
    for (size_t i = 0; i < sizeof chunk; i++)
        chunk[i] = i % 251;
    while (poll(&(struct pollfd){fd, POLLOUT, 0}, 1, 100) == 1) {
        ssize_t sent = send(fd, chunk + total % 251, sizeof chunk - 251, MSG_DONTWAIT);
        total += sent > 0 ? (size_t)sent : 0;
    }
    return total;
}

Test(conduit, a_connection_that_is_held_stalls_no_other_and_loses_nothing) {
    struct rig rig;
    cr_assert(socketpair(AF_UNIX, SOCK_STREAM, 0, rig.channel) == 0);
    rig.browser_side = listen_at_any_port(&rig.browser_port);
    rig.gate_side = listen_at_any_port(&rig.gate_port);
    pthread_create(&rig.guest, NULL, run_guest, &rig);
    pthread_create(&rig.outer, NULL, run_outer, &rig);

    AUTO_FD int held = -1, held_gate = -1;
    connect_through(&rig, &held, &held_gate);
    size_t total = fill(held), arrived = 0, wrong = 0;
    cr_assert_gt(total, CONDUIT_WINDOW);
    drop_fd(&held);

    unsigned char got[4 * KIB];
    for (int round = 0; round < 3; round++) { /* later rounds take the id again */
        AUTO_FD int browser = -1, gate = -1;
        connect_through(&rig, &browser, &gate);
        cr_assert(write(gate, "answer", 6) == 6);
        drop_fd(&gate);
        cr_assert_eq(recv(browser, got, sizeof got, MSG_WAITALL), 6);
    }
    for (ssize_t len; (len = read(held_gate, got, sizeof got)) > 0;)
        for (ssize_t i = 0; i < len; i++)
            wrong += got[i] != arrived++ % 251;
    cr_assert(arrived == total && wrong == 0, "%zu of %zu, %zu wrong", arrived, total, wrong);

    shutdown(rig.channel[0], SHUT_RD);
    shutdown(rig.channel[1], SHUT_RD);
    pthread_join(rig.guest, NULL);
    pthread_join(rig.outer, NULL);
}
