/* The sandbox's only way to the network: a SOCKS5 server that judges every connection.
 * Thread: the event loop. */
#pragma once
#include "identity/dial.h"
#include "identity/egress.h"

#define GATE_MAX_CONNECTIONS 512

struct gate;

struct gate_attempt {
    struct span host; /* canonical, unless it was refused for being no host at all */
    int port;
    struct egress_verdict verdict;
    struct address_list addresses; /* those that may be dialled */
};

struct gate_events {
    /* Fires before anything is dialled. False, for a verdict that cannot be logged, refuses. */
    bool (*on_verdict)(void *user, const struct gate_attempt *attempt);
    /* An allowed connection failed. `code` is Chromium's name for such a fault. */
    void (*on_failure)(void *user, const struct gate_attempt *attempt, const char *code,
                       const char *why);
};

struct gate_traffic {
    int64_t connections, refusals, bytes_sent, bytes_received;
};

/* Takes the listening socket `fd`. Keeps `events` and `user`. Until gate_open it closes every
 * connection unanswered. */
struct gate *gate_new(uv_loop_t *loop, int fd, const struct gate_events *events, void *user);
/* `server_port` is Vitrine's own, which no policy opens. */
bool gate_open(struct gate *gate, const json_t *policy, int server_port, struct error *err);
struct gate_traffic gate_traffic(const struct gate *gate);
void gate_stop(struct gate *gate); /* ends every connection; no event fires afterwards */
void gate_free(struct gate *gate); /* once it has stopped and the loop has run dry */
