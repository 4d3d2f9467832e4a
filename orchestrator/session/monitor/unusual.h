/* The detector `unusual`: it holds the session against its identity's baseline (wire/baseline.h).
 * It reads the same log entries from which the seal later lists the session's habits. */
#pragma once
#include "orchestrator/session/monitor/quarantine.h"
#include "orchestrator/session/network/session_gate.h"

struct unusual;
extern const struct part unusual_part;

struct unusual *unusual_new(struct session *session, struct usage *usage,
                            const struct session_gate *gate, struct flags *flags,
                            struct quarantine *quarantine);

/* Each gives what is unusual as a sentence, or else NULL. The sentence lasts until the next call.
 * Only the first raises a flag, because the browser also connects to sites that it never asks. */
const char *unusual_check_request(struct unusual *detector, const struct paused_request *paused);
const char *unusual_check_host(struct unusual *detector, const struct host *host);
/* Requests like this one are no longer unusual in this session. */
void unusual_note_approved(struct unusual *detector, const struct paused_request *paused);
