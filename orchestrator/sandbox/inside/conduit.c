#include "orchestrator/sandbox/inside/conduit.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#define HEAD sizeof(struct conduit_frame)
#define BUFFER (8 * (HEAD + CONDUIT_CHUNK))

struct connection {
    char *pending; /* from the channel, for the socket; NULL while the id is free */
    uint32_t pending_len;
    uint32_t credit, owed; /* what this side may still send, and what it has yet to grant */
    int fd;                /* -1 once it has ended */
    bool has_sent_close, has_received_close;
};

struct buffer {
    char data[BUFFER];
    size_t len;
};

struct conduit {
    int channel_fd, listener_fd;
    uint16_t port;
    struct buffer in, out;
    size_t id_count, first_turn; /* ids from id_count on have never been used */
    struct connection connections[CONDUIT_CONNECTIONS];
    struct pollfd watched[CONDUIT_CONNECTIONS + 2];
};

static void consume(char *data, size_t len, size_t count) {
    memmove(data, data + count, len - count);
}

static bool has_room(const struct conduit *conduit) {
    return BUFFER - conduit->out.len >= 3 * HEAD + CONDUIT_CHUNK; /* for one connection's turn */
}

static void put_frame(struct conduit *conduit, enum conduit_type type, size_t id, uint32_t value) {
    struct conduit_frame frame = {(uint16_t)type, (uint16_t)id, value};
    memcpy(conduit->out.data + conduit->out.len, &frame, HEAD);
    conduit->out.len += HEAD + (type == CONDUIT_DATA ? value : 0);
}

static void add_connection(struct conduit *conduit, size_t id, int fd) {
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    conduit->connections[id] = (struct connection){
        .pending = memory_new(CONDUIT_WINDOW), .credit = CONDUIT_WINDOW, .fd = fd};
    conduit->id_count = MAX(conduit->id_count, id + 1);
}

/* Without a free id the connection is closed, as the gate does past its own limit. */
static void accept_connection(struct conduit *conduit) {
    struct sockaddr_in own = {0};
    AUTO_FD int fd = accept4(conduit->listener_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    size_t id = 0;
    while (id < CONDUIT_CONNECTIONS && conduit->connections[id].pending)
        id++;
    if (fd < 0 || id == CONDUIT_CONNECTIONS ||
        getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own}) < 0)
        return;
    add_connection(conduit, id, take_fd(&fd));
    put_frame(conduit, CONDUIT_OPEN, id, ntohl(own.sin_addr.s_addr));
}

/* A failure shows when the socket is read. */
static int dial(uint32_t address, uint16_t port) {
    struct sockaddr_in gate = {.sin_family = AF_INET,
                               .sin_port = htons(port),
                               .sin_addr.s_addr =
                                   htonl(IN_LOOPBACKNET << 24 | (address & 0xffffff))};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&gate, sizeof gate) < 0 && errno != EINPROGRESS)
        drop_fd(&fd);
    return fd;
}

static void free_if_closed(struct connection *connection) {
    if (connection->has_sent_close && connection->has_received_close) {
        free(connection->pending);
        connection->pending = NULL;
    }
}

/* False if the frame breaks the protocol. */
static bool take_frame(struct conduit *conduit, struct conduit_frame frame, const char *data) {
    if (frame.id >= CONDUIT_CONNECTIONS)
        return false;
    struct connection *connection = &conduit->connections[frame.id];
    if (frame.type == CONDUIT_OPEN && !connection->pending && conduit->listener_fd < 0) {
        add_connection(conduit, frame.id, dial(frame.value, conduit->port));
        return true;
    }
    if (!connection->pending || connection->has_received_close)
        return false;

    if (frame.type == CONDUIT_DATA && frame.value <= CONDUIT_WINDOW - connection->pending_len) {
        memcpy(connection->pending + connection->pending_len, data, frame.value);
        connection->pending_len += frame.value;
    } else if (frame.type == CONDUIT_CREDIT && frame.value <= CONDUIT_WINDOW - connection->credit) {
        connection->credit += frame.value;
    } else if (frame.type == CONDUIT_CLOSE) {
        connection->has_received_close = true;
        free_if_closed(connection);
    } else {
        return false;
    }
    return true;
}

static bool read_channel(struct conduit *conduit) {
    struct buffer *in = &conduit->in;
    ssize_t got = read(conduit->channel_fd, in->data + in->len, BUFFER - in->len);
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    in->len += (size_t)got;

    size_t used = 0;
    while (in->len - used >= HEAD) {
        struct conduit_frame frame;
        memcpy(&frame, in->data + used, HEAD);
        size_t len = frame.type == CONDUIT_DATA ? frame.value : 0;
        if (len > CONDUIT_CHUNK)
            return false;
        if (in->len - used < HEAD + len)
            break;
        if (!take_frame(conduit, frame, in->data + used + HEAD))
            return false;
        used += HEAD + len;
    }
    consume(in->data, in->len, used);
    in->len -= used;
    return true;
}

static bool write_channel(struct conduit *conduit) {
    struct buffer *out = &conduit->out;
    ssize_t sent = out->len ? write(conduit->channel_fd, out->data, out->len) : 0;
    if (sent < 0)
        return errno == EAGAIN;
    consume(out->data, out->len, (size_t)sent);
    out->len -= (size_t)sent;
    return true;
}

/* What a socket no longer takes is dropped. It stays open, since it may still hold an answer. */
static void write_socket(struct connection *connection) {
    ssize_t sent = send(connection->fd, connection->pending, connection->pending_len, MSG_NOSIGNAL);
    if (sent < 0 && errno == EAGAIN)
        return;
    uint32_t count = sent < 0 ? connection->pending_len : (uint32_t)sent;
    consume(connection->pending, connection->pending_len, count);
    connection->pending_len -= count;
    connection->owed += count;
}

static void read_socket(struct conduit *conduit, size_t id) {
    struct connection *connection = &conduit->connections[id];
    ssize_t got = read(connection->fd, conduit->out.data + conduit->out.len + HEAD,
                       MIN(connection->credit, CONDUIT_CHUNK));
    if (got > 0) {
        connection->credit -= (uint32_t)got;
        put_frame(conduit, CONDUIT_DATA, id, (uint32_t)got);
    } else if (got == 0 || errno != EAGAIN) {
        drop_fd(&connection->fd);
    }
}

static bool may_read(const struct connection *connection) {
    return connection->fd >= 0 && connection->credit && !connection->has_received_close;
}

static void take_turn(struct conduit *conduit, size_t id, bool is_ready) {
    struct connection *connection = &conduit->connections[id];
    if (connection->pending_len)
        write_socket(connection);
    if (connection->has_received_close && !connection->pending_len)
        drop_fd(&connection->fd);
    if (!has_room(conduit) || connection->has_sent_close)
        return;

    if (is_ready && may_read(connection))
        read_socket(conduit, id);
    if (connection->fd < 0) {
        put_frame(conduit, CONDUIT_CLOSE, id, 0);
        connection->has_sent_close = true;
        free_if_closed(connection);
    } else if (connection->owed >= CONDUIT_WINDOW / 4) {
        put_frame(conduit, CONDUIT_CREDIT, id, connection->owed);
        connection->owed = 0;
    }
}

/* While frames wait for the channel, the loop comes round as soon as the channel has room. So a
 * connection whose turn found no room gets another. */
static void wait_for_events(struct conduit *conduit) {
    bool is_open = has_room(conduit);
    conduit->watched[0] =
        (struct pollfd){conduit->channel_fd, (short)(POLLIN | (conduit->out.len ? POLLOUT : 0)), 0};
    conduit->watched[1] = (struct pollfd){is_open ? conduit->listener_fd : -1, POLLIN, 0};
    for (size_t id = 0; id < conduit->id_count; id++) {
        const struct connection *connection = &conduit->connections[id];
        int events = (is_open && may_read(connection) ? POLLIN : 0) |
                     (connection->pending_len ? POLLOUT : 0);
        conduit->watched[2 + id] =
            (struct pollfd){connection->pending && events ? connection->fd : -1, (short)events, 0};
    }
    poll(conduit->watched, 2 + conduit->id_count, -1);
}

static void run(int channel_fd, int listener_fd, uint16_t port) {
    AUTO_FREE struct conduit *conduit = memory_new(sizeof *conduit);
    conduit->channel_fd = channel_fd;
    conduit->listener_fd = listener_fd;
    conduit->port = port;
    fcntl(channel_fd, F_SETFL, O_NONBLOCK);
    signal(SIGPIPE, SIG_IGN);
    for (;;) {
        wait_for_events(conduit);
        if (!write_channel(conduit) || !read_channel(conduit))
            break;
        if (conduit->watched[1].revents)
            accept_connection(conduit);
        conduit->first_turn++;
        for (size_t turn = 0; turn < conduit->id_count; turn++) {
            size_t id = (conduit->first_turn + turn) % conduit->id_count;
            if (conduit->connections[id].pending)
                take_turn(conduit, id, conduit->watched[2 + id].revents);
        }
    }
    for (size_t id = 0; id < conduit->id_count; id++) {
        if (conduit->connections[id].pending)
            drop_fd(&conduit->connections[id].fd);
        free(conduit->connections[id].pending);
    }
}

void conduit_accept(int channel_fd, int listener_fd) {
    run(channel_fd, listener_fd, 0);
}

void conduit_dial(int channel_fd, uint16_t port) {
    run(channel_fd, -1, port);
}
