#include "identity/gate/dial.h"

#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <resolv.h>

/* Chromium waits 30 s for the gate's answer. */
#define ATTEMPT_MS 2000
#define LAST_ATTEMPT_MS 14000

struct lookup {
    char name[HOST_NAME_SIZE];
    struct address_list found;
    struct sockaddr_in servers[MAXNS];
    int server_count;
    void (*on_resolved)(void *user, const struct address_list *found);
    void *user;
};

/* Landlock grants a file and not its name, so this process cannot read a resolv.conf that has been
 * replaced. The C library would then ask localhost, so this gives it the servers known before. */
static void keep_name_servers(const struct lookup *lookup) {
    AUTO_FD int settings = open(_PATH_RESCONF, O_RDONLY | O_CLOEXEC);
    if (settings >= 0 || !lookup->server_count || res_init() < 0)
        return;
    memcpy(_res.nsaddr_list, lookup->servers, sizeof lookup->servers);
    _res.nscount = lookup->server_count;
}

static bool look_up(void *user, struct error *err) {
    (void)err;
    struct lookup *lookup = user;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_ADDRCONFIG}, *list = NULL;
    keep_name_servers(lookup);
    if (getaddrinfo(lookup->name, NULL, &hints, &list) != 0)
        return true;
    struct address_list *found = &lookup->found;
    for (struct addrinfo *at = list; at && found->count < DIAL_MAX_ADDRESSES; at = at->ai_next)
        found->count += address_from_socket(at->ai_addr, &found->items[found->count]);
    freeaddrinfo(list);
    /* The other family comes second, so that a broken one costs a single attempt. */
    for (size_t i = 2; i < found->count; i++) {
        struct address second = found->items[1];
        if (address_is_v4(&second) != address_is_v4(&found->items[0]))
            break;
        found->items[1] = found->items[i];
        found->items[i] = second;
    }
    return true;
}

static void on_looked_up(void *user, const struct error *failure) {
    (void)failure;
    struct lookup *lookup = user;
    lookup->on_resolved(lookup->user, &lookup->found);
    free(lookup);
}

void dial_resolve(uv_loop_t *loop, const char *name,
                  void (*on_resolved)(void *user, const struct address_list *found), void *user) {
    struct lookup *lookup = memory_new(sizeof *lookup);
    *lookup = (struct lookup){.on_resolved = on_resolved, .user = user};
    TEXT_SET(lookup->name, name);
    for (int i = 0; i < _res.nscount; i++) /* this thread's, as of confine_with_network */
        if (_res.nsaddr_list[i].sin_family == AF_INET)
            lookup->servers[lookup->server_count++] = _res.nsaddr_list[i];
    job_run(loop, look_up, on_looked_up, lookup);
}

struct dial {
    uv_loop_t *loop;
    struct address_list addresses;
    size_t next;
    int port, fd, cause;
    uv_poll_t *poll;
    struct timer *timer;
    void (*on_dialled)(void *user, int fd, int cause);
    void *user;
};

static void free_poll(uv_handle_t *handle) {
    free(handle);
}

static void attempt(struct dial *dial);

static void end_attempt(struct dial *dial, int cause) {
    if (dial->poll)
        uv_close((uv_handle_t *)dial->poll, free_poll);
    dial->poll = NULL;
    if (cause)
        drop_fd(&dial->fd);
    if (cause && dial->next < dial->addresses.count) {
        attempt(dial);
        return;
    }
    timer_free(dial->timer);
    dial->on_dialled(dial->user, dial->fd, cause);
    free(dial);
}

static void on_attempt_timeout(void *user) {
    struct dial *dial = user;
    end_attempt(dial, dial->cause);
}

static void on_writable(uv_poll_t *poll, int status, int events) {
    (void)events;
    struct dial *dial = poll->data;
    int cause = 0;
    getsockopt(dial->fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    end_attempt(dial, !cause && status < 0 ? ECONNREFUSED : cause);
}

static void attempt(struct dial *dial) {
    struct sockaddr_storage to;
    socklen_t len = address_to_socket(&dial->addresses.items[dial->next++], dial->port, &to);
    dial->fd = socket(to.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (dial->fd < 0 ||
        (connect(dial->fd, (struct sockaddr *)&to, len) < 0 && errno != EINPROGRESS)) {
        dial->cause = errno;
        timer_start(dial->timer, 0);
        return;
    }
    setsockopt(dial->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    dial->cause = ETIMEDOUT;
    timer_start(dial->timer, dial->next < dial->addresses.count ? ATTEMPT_MS : LAST_ATTEMPT_MS);
    dial->poll = memory_new(sizeof *dial->poll);
    uv_poll_init(dial->loop, dial->poll, dial->fd);
    dial->poll->data = dial;
    uv_poll_start(dial->poll, UV_WRITABLE, on_writable);
}

void dial_connect(uv_loop_t *loop, const struct address_list *addresses, int port,
                  void (*on_dialled)(void *user, int fd, int cause), void *user) {
    struct dial *dial = memory_new(sizeof *dial);
    *dial = (struct dial){.loop = loop,
                          .addresses = *addresses,
                          .port = port,
                          .on_dialled = on_dialled,
                          .user = user};
    dial->timer = timer_new(loop, on_attempt_timeout, dial);
    attempt(dial);
}

bool dial_is_this_machine(const struct address *address) {
    if (address_is_loopback(address))
        return true;
    struct sockaddr_storage local;
    socklen_t len = address_to_socket(address, 0, &local);
    AUTO_FD int fd = socket(local.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    /* Only an own address can be bound. Where that cannot be told, the safe answer is yes. */
    return fd < 0 || bind(fd, (struct sockaddr *)&local, len) == 0 || errno != EADDRNOTAVAIL;
}
