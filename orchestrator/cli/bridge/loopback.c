#include "orchestrator/cli/bridge/loopback.h"

#include "base/memory.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

int loopback_listen(int *port, struct error *err) {
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)*port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t len = sizeof address;
    AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, len) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &len) < 0) {
        error_set(err, ERR_UNAVAILABLE, "cannot listen on 127.0.0.1:%d: %m; choose another port",
                  *port);
        return -1;
    }
    *port = ntohs(address.sin_port);
    return take_fd(&fd);
}

/* Asks the kernel who owns the other end. A socket that has closed has no inode, and its
 * owner reads as root. */
bool loopback_peer_is_us(int fd, bool or_root) {
    struct sockaddr_in ours = {0}, theirs = {0};
    AUTO_FD int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0 || getsockname(fd, (struct sockaddr *)&ours, &(socklen_t){sizeof ours}) < 0 ||
        getpeername(fd, (struct sockaddr *)&theirs, &(socklen_t){sizeof theirs}) < 0)
        return false;
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } question = {
        {.nlmsg_len = sizeof question,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = AF_INET,
         .sdiag_protocol = IPPROTO_TCP,
         .idiag_states = UINT32_MAX,
         .id = {.idiag_sport = theirs.sin_port,
                .idiag_dport = ours.sin_port,
                .idiag_src = {theirs.sin_addr.s_addr},
                .idiag_dst = {ours.sin_addr.s_addr},
                .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    struct {
        struct nlmsghdr head;
        struct inet_diag_msg body;
    } answer = {0};
    if (send(kernel, &question, sizeof question, 0) != sizeof question ||
        recv(kernel, &answer, sizeof answer, 0) != sizeof answer)
        return false;
    if (answer.head.nlmsg_type != SOCK_DIAG_BY_FAMILY || !answer.body.idiag_inode)
        return false;
    return answer.body.idiag_uid == geteuid() || (or_root && answer.body.idiag_uid == 0);
}
