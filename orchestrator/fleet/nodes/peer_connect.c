#include "orchestrator/fleet/nodes/peer_connect.h"

#include "base/memory.h"
#include "base/url.h"
#include "identity/net/host.h"

#include <errno.h>
#include <netinet/tcp.h>

#define PROBE_SECONDS 10
#define STALL_MS 75000

void peer_connect_keep_watch(int fd) {
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){PROBE_SECONDS}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){PROBE_SECONDS}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){STALL_MS}, sizeof(int));
}

int peer_connect_begin(const char *address, struct error *err) {
    struct url url = url_split(span_of(address));
    struct host host;
    struct sockaddr_storage target;
    if (!host_parse(url.host, &host, err) || !host.is_address) {
        error_set(err, ERR_INVALID, "%.80s is no IP address and port", address);
        return -1;
    }
    socklen_t len = address_to_socket(&host.address, url_port(&url), &target);
    AUTO_FD int fd = socket(target.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, (struct sockaddr *)&target, len) < 0 && errno != EINPROGRESS)) {
        error_set(err, ERR_UNAVAILABLE, "cannot connect to %s: %m", address);
        return -1;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    peer_connect_keep_watch(fd);
    return take_fd(&fd);
}
