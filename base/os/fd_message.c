#include "base/os/fd_message.h"

#include "base/memory.h"

#include <string.h>
#include <sys/socket.h>

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(FD_MESSAGE_MAX_FDS * sizeof(int))];
};

bool fd_message_send(int socket_fd, const struct fd_message *message, struct error *err) {
    size_t len = message->fd_count * sizeof(int);
    union rights rights = {.space = {0}};
    rights.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(len), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), message->fds, len);
    struct msghdr header = {.msg_iov = &(struct iovec){message->record, message->size},
                            .msg_iovlen = 1,
                            .msg_control = &rights,
                            .msg_controllen = CMSG_SPACE(len)};
    return sendmsg(socket_fd, &header, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)message->size ||
           error_set(err, ERR_SYSTEM, "cannot pass descriptors on: %m");
}

bool fd_message_receive(int socket_fd, struct fd_message *message, struct error *err) {
    union rights rights = {.space = {0}};
    struct msghdr header = {.msg_iov = &(struct iovec){message->record, message->size},
                            .msg_iovlen = 1,
                            .msg_control = &rights,
                            .msg_controllen = sizeof rights};
    ssize_t got = recvmsg(socket_fd, &header, MSG_CMSG_CLOEXEC | MSG_WAITALL);
    size_t len = got > 0 && header.msg_controllen ? rights.header.cmsg_len - CMSG_LEN(0) : 0;
    memcpy(message->fds, CMSG_DATA(&rights.header), len);
    message->fd_count = len / sizeof(int);
    if (got == (ssize_t)message->size && !(header.msg_flags & MSG_CTRUNC))
        return true;
    while (message->fd_count)
        drop_fd(&message->fds[--message->fd_count]);
    return error_set(err, ERR_UNAVAILABLE, "the descriptors did not arrive");
}
