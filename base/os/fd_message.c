#include "base/os/fd_message.h"

#include "base/memory.h"

#include <string.h>
#include <sys/socket.h>

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(FD_MESSAGE_MAX_FDS * sizeof(int))];
};

bool fd_message_send(int socket_fd, const struct fd_message *parcel, struct error *err) {
    size_t len = parcel->fd_count * sizeof(int);
    union rights rights = {.space = {0}};
    rights.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(len), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), parcel->fds, len);
    struct msghdr message = {.msg_iov = &(struct iovec){parcel->record, parcel->size},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = CMSG_SPACE(len)};
    return sendmsg(socket_fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)parcel->size ||
           error_set(err, ERR_SYSTEM, "cannot pass descriptors on: %m");
}

bool fd_message_receive(int socket_fd, struct fd_message *parcel, struct error *err) {
    union rights rights = {.space = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){parcel->record, parcel->size},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights};
    ssize_t got = recvmsg(socket_fd, &message, MSG_CMSG_CLOEXEC | MSG_WAITALL);
    size_t len = got > 0 && message.msg_controllen ? rights.header.cmsg_len - CMSG_LEN(0) : 0;
    memcpy(parcel->fds, CMSG_DATA(&rights.header), len);
    parcel->fd_count = len / sizeof(int);
    if (got == (ssize_t)parcel->size && !(message.msg_flags & MSG_CTRUNC))
        return true;
    while (parcel->fd_count)
        drop_fd(&parcel->fds[--parcel->fd_count]);
    return error_set(err, ERR_UNAVAILABLE, "the descriptors did not arrive");
}
