/* Goes through what a sealed session was allowed to do, in the order of its log. Blocks. */
#pragma once
#include "identity/gate/egress.h"

struct past_request {
    const json_t *entry;
    const char *method, *url; /* masked, as the log has them */
    struct host host;
    int port;
    const json_t *addresses; /* those that the gate dialled for the host; may be NULL */
    bool is_websocket;
    /* As the interceptor would have had them, where the archive has kept them. Otherwise the body
     * of a write counts as unreadable. */
    json_t *request;
    struct request_body body;
    struct request_verdict verdict; /* of the policy's rules, as they stood at that point */
};

struct past_events {
    void (*on_request)(void *user, const struct past_request *request);
    void (*on_file)(void *user,
                    const json_t *entry); /* a download or an upload that was accepted */
};

bool past_session_read(int sessions_fd, const char *id, const struct policy *policy,
                       const struct past_events *events, void *user, struct error *err);
