/* Joins a TLS connection to one end of a socket pair, so that whoever holds the other end reads and
 * writes an ordinary socket. Each direction holds one read at most, and then stops its source. The
 * owner limits the time that the handshake may take. Thread: the event loop. */
#pragma once
#include "base/bytes.h"
#include "base/os/loop.h"

struct ssl_st; /* OpenSSL's SSL */
struct tls_pump;

/* No event fires from inside a tls_pump_* call, and each may close the pump. */
struct tls_pump_events {
    void (*on_ready)(void *user, const struct ssl_st *ssl); /* before the first byte is passed on */
    /* The pump is gone. `failure` is NULL if all that the plain side wrote has been sent. */
    void (*on_end)(void *user, const struct error *failure);
};

/* Takes `ssl` and the TCP socket `fd`, even on failure. `begun` has come on it already, and it may
 * still be connecting. The caller owns *plain. A server's pump ends when the plain side has
 * finished writing. A client's pump goes on reading then, and ends only on a failure. */
struct tls_pump *tls_pump_new(uv_loop_t *loop, struct ssl_st *ssl, int fd, struct span begun,
                              const struct tls_pump_events *events, void *user, int *plain,
                              struct error *err);
/* After either of these no event fires. Both accept NULL. */
void tls_pump_close(struct tls_pump *pump);   /* drops what is on its way */
void tls_pump_release(struct tls_pump *pump); /* a server's pump, which runs on to its end */
