/* Spools the body of each request that the policy has let go, as the page wrote it, and so with the
 * placeholders of secrets. It also spools WebSockets' messages, and notes which entry of the log
 * stands for each request. */
#pragma once
#include "orchestrator/session/archive/sensitive_capture.h"
#include "orchestrator/session/network/request_log.h"

struct sent_capture;
extern const struct part sent_capture_part;
extern const struct request_handler sent_capture_requests;

struct sent_capture *sent_capture_new(struct session *session, struct spooler *spooler,
                                      struct sensitive_capture *sensitive, struct tabs *tabs,
                                      struct request_log *log);
/* For a handler that answers a request itself. False if the request must fail instead. */
bool sent_capture_add(struct sent_capture *capture, struct paused_request *paused);
