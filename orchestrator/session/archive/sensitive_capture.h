/* Notes in the spool each value that the seal has to mask: secrets, cookies, credentials in
 * headers, and the text of masked fields. Typed text is noted at once, and withdrawn if the log
 * turns out to show it, so that a host which is killed in between leaks nothing. */
#pragma once
#include "orchestrator/session/archive/spooler.h"
#include "orchestrator/session/cookies/jar.h"
#include "orchestrator/session/page/typing.h"

struct sensitive_capture;
extern const struct part sensitive_capture_part;

struct sensitive_capture *sensitive_capture_new(struct session *session, struct spooler *spooler,
                                                const struct masking *masking, struct tabs *tabs,
                                                struct observer *observer, struct typing *typing,
                                                struct jar *jar);
/* For a request's headers, as CDP's object. */
void sensitive_capture_headers(struct sensitive_capture *capture, const json_t *headers);
