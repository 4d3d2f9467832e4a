/* The detector `dataFlow`: text that one site has shown is bound for another. It searches the
 * requests that the interceptor pauses before they are sent, and others as pages report them. */
#pragma once
#include "identity/net/host.h"
#include "orchestrator/session/browser/interceptor.h"
#include "orchestrator/session/core/flags.h"
#include "orchestrator/session/page/observer.h"

struct data_flow;
extern const struct part data_flow_part;

struct data_flow *data_flow_new(struct session *session, struct tabs *tabs,
                                struct interceptor *interceptor, struct observer *observer,
                                struct flags *flags);

/* Each raises a flag for what it finds, and gives that as a sentence, or else NULL. The sentence
 * lasts until the next call. */
const char *data_flow_check_request(struct data_flow *detector, struct paused_request *paused);
const char *data_flow_check_host(struct data_flow *detector, const struct host *host);
/* Gives what has been found in any WebSocket to this host, since nothing says which one it was. */
const char *data_flow_check_websocket(const struct data_flow *detector, const struct host *host);

bool data_flow_is_possible(const struct data_flow *detector, const struct host *to);
void data_flow_note_approved(struct data_flow *detector, const struct paused_request *paused);
