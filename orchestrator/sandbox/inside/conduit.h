/* Carries the browser's connections to the gate through one virtio channel, since a guest has no
 * network device. Each connection has a window of its own, so that one which the gate holds back
 * stalls no other. It uses the C library alone, and blocks. */
#pragma once
#include <stdint.h>

#define CONDUIT_CONNECTIONS 4096
#define CONDUIT_WINDOW (128U << 10)
#define CONDUIT_CHUNK (16U << 10)

enum conduit_type {
    CONDUIT_OPEN = 1, /* from the guest; the value is the loopback address that was dialled */
    CONDUIT_DATA,     /* that many bytes follow */
    CONDUIT_CREDIT,   /* that many have been passed on, and may be sent again */
    CONDUIT_CLOSE,    /* an id is free once both sides have sent this */
};

struct conduit_frame {
    uint16_t type, id;
    uint32_t value;
};

/* Both return when the channel ends, or when the other side breaks the protocol. */
void conduit_accept(int channel_fd, int listener_fd); /* in the guest */
void conduit_dial(int channel_fd, uint16_t port);     /* outside; it dials loopback alone */
