/* Answers the WebSockets of a re-run inside the gate. The host has no TLS, so page_setup.js sends
 * each wss: socket to SOCKET_REPLAY_HOST without it, with its real host at the start of the path.
 */
#pragma once
#include "orchestrator/session/network/session_gate.h"
#include "orchestrator/session/rerun/replayer.h"

#define SOCKET_REPLAY_HOST                                                 \
    "rerun.localhost" /* secure pages may use plain sockets to such a name \
                       */

struct socket_replay;
extern const struct part socket_replay_part;

struct socket_replay *socket_replay_new(struct session *session, struct replayer *replayer,
                                        struct session_gate *gate);
