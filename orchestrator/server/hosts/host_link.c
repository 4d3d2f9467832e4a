#include "orchestrator/server/hosts/host_link.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/wire/messages.h"

#include <sys/un.h>

/* The path goes through the descriptor, because the folder's own may be too long for a socket. */
static struct sockaddr_un socket_address(int live_fd, const char *id) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s.sock", live_fd, id);
    return address;
}

int host_link_listen(int live_fd, const char *id, struct error *err) {
    struct sockaddr_un address = socket_address(live_fd, id);
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        listen(fd, SOMAXCONN) == 0)
        return take_fd(&fd);
    error_set(err, ERR_SYSTEM, "cannot make a socket in the data folder: %m");
    return -1;
}

void host_link_remove_socket(int live_fd, const char *id) {
    unlink(socket_address(live_fd, id).sun_path);
}

int host_link_connect(const struct host_link *link, struct error *err) {
    struct sockaddr_un address = socket_address(link->live_fd, link->id);
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return take_fd(&fd);
    error_set(err, ERR_UNAVAILABLE, "cannot reach the session's host: %m");
    return -1;
}

static void on_message(void *user, const char *type, json_t *message) {
    struct host_link *link = user;
    link->events->on_message(link->user, type, message);
}

static void on_channel_end(void *user) {
    struct host_link *link = user;
    link->channel = NULL;
    link->events->on_gone(link->user);
}

struct host_link *host_link_open(uv_loop_t *loop, int live_fd, const char *id) {
    static const struct channel_events events = {on_message, NULL, NULL, on_channel_end};
    struct host_link *link = memory_new(sizeof *link);
    link->live_fd = live_fd;
    TEXT_SET(link->id, id);
    struct error err;
    int fd = host_link_connect(link, &err);
    if (fd >= 0)
        link->channel = channel_new(loop, fd, &events, link);
    host_link_send(link, json_pack("{ss}", "type", MESSAGE_CONTROL));
    return link;
}

void host_link_hand_to(struct host_link *link, const struct host_link_events *events, void *user) {
    link->events = events;
    link->user = user;
}

void host_link_send(struct host_link *link, json_t *message) {
    channel_send_note(link ? link->channel : NULL, message);
}

void host_link_free(struct host_link *link) {
    channel_close(link->channel);
    free(link);
}
