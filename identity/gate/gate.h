/* The sandbox's only way to the network: a SOCKS5 server that judges every connection.
 * Thread: the event loop. */
#pragma once
#include "identity/gate/route.h"

/* SOCKS does not say what a connection will carry, so the browser is given one loopback address for
 * each kind. A browser that was taken over can lie about it, and gains no host by that. */
#define GATE_FOR_HTTPS "127.0.0.1"
#define GATE_FOR_HTTP "127.0.0.2"
#define GATE_FOR_WEBSOCKETS "127.0.0.3"

struct gate;

/* About a WebSocket, whose bytes wait meanwhile. */
struct gate_question {
    struct host host;
    int port;
    bool needs_path; /* TLS hides its path, and the rules depend on that */
    int64_t note;    /* for whoever answers; 0 at first, and kept for the later questions */
};

/* `refusal` is NULL if the WebSocket may go on. Safe after the gate has stopped. */
void gate_answer(struct gate_question *question, const struct egress_verdict *refusal);

struct gate_events {
    /* Fires before anything is dialled. Return false if the verdict cannot be logged; the gate then
     * refuses. */
    bool (*on_verdict)(void *user, const struct gate_attempt *attempt);
    /* An allowed connection failed. `code` is Chromium's name for such a fault. */
    void (*on_failure)(void *user, const struct gate_attempt *attempt, const char *code,
                       const char *why);
    /* Optional. Sees the HTTP head of each WebSocket without TLS, before its host is judged. True:
     * it has been answered on `fd`, which is borrowed, and nothing is dialled. */
    bool (*on_websocket)(void *user, struct span head, int fd);
    /* Optional. May turn the verdict on a host that the policy allows into a refusal. It fires
     * before the name is looked up. */
    void (*on_host)(void *user, const struct host *host, struct egress_verdict *verdict);
    /* Optional. True if what the browser has just sent on a WebSocket must wait for a question. */
    bool (*holds_message)(void *user, const struct host *host);
    /* Where the rules depend on a hidden path, the gate asks before it dials, and again before it
     * passes the request on. It also asks for each held message. Answer once, and not from in here.
     */
    void (*on_question)(void *user, struct gate_question *question);
};

struct gate_traffic {
    int64_t connections, refusals, bytes_sent, bytes_received;
};

/* Takes the listening socket `fd`. Keeps `events` and `user`. Until gate_open it closes every
 * connection unanswered. */
struct gate *gate_new(uv_loop_t *loop, int fd, const struct gate_events *events, void *user);
/* `server_port` is Vitrine's own, which no policy opens. Keeps `policy`, `rules` and `secrets`. */
bool gate_open(struct gate *gate, const struct policy *policy, const struct request_rules *rules,
               const json_t *secrets, int server_port, struct error *err);
/* Ends the connections that a rule which has just woken would not let in. Returns their number. */
int gate_apply_rule(struct gate *gate, int rule);
struct gate_traffic gate_traffic(const struct gate *gate);
void gate_stop(struct gate *gate); /* ends every connection; no event fires afterwards */
void gate_free(struct gate *gate); /* once it has stopped and the loop has run dry */
