/* The session's gate (identity/gate/gate.h). This opens it, logs its verdicts, and notes for
 * clients why a connection failed. */
#pragma once
#include "orchestrator/session/browser/refusals.h"
#include "orchestrator/session/core/usage.h"
#include "orchestrator/session/network/websocket_paths.h"

struct session_gate;
/* Its start puts the interceptor in force, then opens the gate, and then tells the server that the
 * session has started. Its row has to come last, so that no request can leave before every other
 * part is ready. */
extern const struct part session_gate_part;

/* Sees the HTTP head of a WebSocket without TLS, as `on_websocket` of gate_events does. */
typedef bool websocket_taker_fn(void *user, struct span head, int fd);

struct session_gate_needs {
    struct session *session;
    struct server_channel *server;
    struct watchdog *watchdog;
    struct usage *usage;
    struct interceptor *interceptor;
    struct refusals *refusals;
    const struct tabs *tabs;
    const struct request_policy *policy;
    struct websocket_paths *paths;
};

struct session_gate_events {
    /* These three are for judging beyond the policy's own lists. The first is as in gate_events. */
    void (*on_host)(void *user, const struct host *host, struct egress_verdict *verdict);
    /* Sets *holds if what a WebSocket sends to this host must wait for `on_message_held`. */
    void (*on_message)(void *user, const struct host *host, bool *holds);
    /* The message waits, and with `is_reported` the page has reported it. May refuse as `on_host`.
     */
    void (*on_message_held)(void *user, const struct host *host, bool is_reported,
                            struct egress_verdict *verdict);
    void (*on_websocket_allowed)(void *user, const struct host *host,
                                 int port); /* not dialled yet */
};

struct session_gate *session_gate_new(struct session_gate_needs needs);
void session_gate_subscribe(struct session_gate *gate, const struct session_gate_events *events,
                            void *user);

void session_gate_listen(struct session_gate *gate, int fd); /* takes `fd`; the gate stays shut */
/* There can be two, which are asked in the order of adding. */
void session_gate_add_taker(struct session_gate *gate, websocket_taker_fn *take, void *user);
void session_gate_shut(struct session_gate *gate);                /* ends every connection */
int session_gate_apply_rule(struct session_gate *gate, int rule); /* as gate_apply_rule */
struct gate_traffic session_gate_traffic(const struct session_gate *gate);
