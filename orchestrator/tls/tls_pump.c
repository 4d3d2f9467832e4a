#include "orchestrator/tls/tls_pump.h"

#include "base/memory.h"
#include "base/os/stream.h"

#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#define RECORD_SIZE (16 * KIB)
#define QUEUE_LIMIT MIB /* reached only by a peer that provokes alerts and does not read them */

struct tls_pump {
    SSL *ssl;
    BIO_METHOD *method;
    struct stream *wire, *plain; /* both NULL once it has ended */
    struct timer *starting;
    struct bytes begun;
    struct span unread; /* of the wire, during a call to OpenSSL */
    const struct tls_pump_events *events;
    void *user;
    int open_streams;
    bool is_ready, read_ended;
};

static int read_wire(BIO *bio, char *out, int size) {
    struct tls_pump *pump = BIO_get_data(bio);
    size_t len = pump->unread.len < (size_t)size ? pump->unread.len : (size_t)size;
    BIO_clear_retry_flags(bio);
    if (!len) {
        BIO_set_retry_read(bio);
        return -1;
    }
    memcpy(out, pump->unread.data, len);
    pump->unread = span_from(pump->unread, len);
    return (int)len;
}

static int write_wire(BIO *bio, const char *data, int len) {
    const struct tls_pump *pump = BIO_get_data(bio);
    stream_write(pump->wire, (struct span){data, (size_t)len});
    return len;
}

static long control_wire(BIO *bio, int command, long number, void *pointer) {
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static void on_closed(void *user) {
    struct tls_pump *pump = user;
    if (--pump->open_streams)
        return;
    SSL_free(pump->ssl);
    BIO_meth_free(pump->method);
    bytes_clear(&pump->begun);
    free(pump);
}

static void stop(struct tls_pump *pump, void (*close_stream)(struct stream *)) {
    timer_free(pump->starting);
    close_stream(pump->wire);
    close_stream(pump->plain);
    pump->wire = pump->plain = NULL;
}

/* Finishing the streams lets the peer have an alert, and the plain side the last bytes. */
static void end(struct tls_pump *pump, const struct error *failure) {
    stop(pump, stream_finish);
    if (pump->events)
        pump->events->on_end(pump->user, failure);
}

static void fail(struct tls_pump *pump, const char *cause) {
    struct error err;
    error_set(&err, ERR_UNAVAILABLE, "%s", cause ?: "TLS failed");
    ERR_clear_error();
    end(pump, &err);
}

static void end_reading(struct tls_pump *pump) {
    pump->read_ended = true;
    stream_shutdown(pump->plain);
}

/* False if the pump cannot read yet, or has ended. */
static bool shake_hands(struct tls_pump *pump) {
    int result = SSL_do_handshake(pump->ssl);
    if (result <= 0) {
        if (SSL_get_error(pump->ssl, result) != SSL_ERROR_WANT_READ)
            fail(pump, ERR_reason_error_string(ERR_peek_error()));
        return false;
    }
    pump->is_ready = true;
    stream_pause(pump->plain, false);
    if (pump->events)
        pump->events->on_ready(pump->user, pump->ssl);
    return pump->wire != NULL;
}

static void decrypt(struct tls_pump *pump) {
    char record[RECORD_SIZE];
    int len;
    while ((len = SSL_read(pump->ssl, record, sizeof record)) > 0)
        stream_write(pump->plain, (struct span){record, (size_t)len});
    int status = SSL_get_error(pump->ssl, len);
    if (status == SSL_ERROR_ZERO_RETURN)
        end_reading(pump);
    else if (status != SSL_ERROR_WANT_READ)
        fail(pump, ERR_reason_error_string(ERR_peek_error()));
    else if (stream_queued(pump->wire) > QUEUE_LIMIT)
        fail(pump, "the peer does not read");
    else
        stream_pause(pump->wire, stream_queued(pump->plain) > 0);
}

static void on_wire_data(void *user, struct span data) {
    struct tls_pump *pump = user;
    ERR_clear_error();
    pump->unread = data;
    if (!pump->read_ended && (pump->is_ready || shake_hands(pump)))
        decrypt(pump);
    pump->unread = SPAN("");
}

static void on_wire_drain(void *user) {
    struct tls_pump *pump = user;
    stream_pause(pump->plain, !pump->is_ready);
}

/* Many clients close without saying so in TLS. HTTP and WebSockets notice a cut themselves. */
static void on_wire_end(void *user, bool failed) {
    struct tls_pump *pump = user;
    if (failed || !pump->is_ready)
        fail(pump, "the connection broke");
    else
        end_reading(pump);
}

static void on_plain_data(void *user, struct span data) {
    struct tls_pump *pump = user;
    ERR_clear_error();
    if (SSL_write(pump->ssl, data.data, (int)data.len) <= 0)
        fail(pump, ERR_reason_error_string(ERR_peek_error()));
    else
        stream_pause(pump->plain, stream_queued(pump->wire) > 0);
}

static void on_plain_drain(void *user) {
    stream_pause(((struct tls_pump *)user)->wire, false);
}

static void on_plain_end(void *user, bool failed) {
    struct tls_pump *pump = user;
    if (pump->is_ready)
        SSL_shutdown(pump->ssl);
    ERR_clear_error();
    if (SSL_is_server(pump->ssl))
        end(pump, NULL);
    else if (failed)
        fail(pump, "the connection was given up");
    else
        stream_shutdown(pump->wire);
}

static void begin(void *user) {
    struct tls_pump *pump = user;
    stream_pause(pump->wire, false);
    on_wire_data(pump, bytes_span(&pump->begun));
    bytes_clear(&pump->begun);
}

static bool attach_wire(struct tls_pump *pump) {
    pump->method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stream");
    if (!pump->method || !BIO_meth_set_read(pump->method, read_wire) ||
        !BIO_meth_set_write(pump->method, write_wire) ||
        !BIO_meth_set_ctrl(pump->method, control_wire))
        return false;
    BIO *bio = BIO_new(pump->method);
    if (!bio)
        return false;
    BIO_set_data(bio, pump);
    BIO_set_init(bio, 1);
    SSL_set_bio(pump->ssl, bio, bio);
    SSL_set_mode(pump->ssl, SSL_MODE_RELEASE_BUFFERS);
    return true;
}

struct tls_pump *tls_pump_new(uv_loop_t *loop, SSL *ssl, int fd, struct span begun,
                              const struct tls_pump_events *events, void *user, int *plain,
                              struct error *err) {
    static const struct stream_events wire_events = {on_wire_data, on_wire_drain, on_wire_end,
                                                     on_closed};
    static const struct stream_events plain_events = {on_plain_data, on_plain_drain, on_plain_end,
                                                      on_closed};
    AUTO_FD int wire = fd;
    int pair[2];
    struct tls_pump *pump = memory_new(sizeof *pump);
    *pump = (struct tls_pump){
        .ssl = ssl, .begun.limit = begun.len, .events = events, .user = user, .open_streams = 1};
    if (!ssl || wire < 0 || !attach_wire(pump) || !bytes_add(&pump->begun, begun, err) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0) {
        error_set(err, ERR_UNAVAILABLE, "cannot begin a TLS connection: %m");
        on_closed(pump);
        return NULL;
    }
    pump->open_streams = 2;
    pump->wire = stream_new(loop, take_fd(&wire), &wire_events, pump);
    pump->plain = stream_new(loop, pair[0], &plain_events, pump);
    stream_pause(pump->wire, true);
    stream_pause(pump->plain, true);
    pump->starting = timer_new(loop, begin, pump);
    timer_start(pump->starting, 0);
    *plain = pair[1];
    return pump;
}

void tls_pump_close(struct tls_pump *pump) {
    if (pump)
        stop(pump, stream_close);
}

/* The new holder of the plain side cannot reach the TCP socket to watch for a peer that has
 * vanished or has stopped reading, so the pump does that. */
void tls_pump_release(struct tls_pump *pump) {
    static const int probe_seconds = 20, stall_ms = 120000;
    if (!pump)
        return;
    int fd = stream_fd(pump->wire);
    pump->events = NULL;
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &probe_seconds, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &probe_seconds, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &stall_ms, sizeof(int));
}
