/* Some findings are about the whole session and not about one request. If the policy asks for more
 * than a flag, the session may afterwards only read from the sites that it has reached already. */
#pragma once
#include "orchestrator/session/browser/interceptor.h"
#include "orchestrator/session/core/flags.h"

struct quarantine;
extern const struct part quarantine_part;

struct quarantine *quarantine_new(struct session *session);

void quarantine_begin(struct quarantine *quarantine, enum flag_kind kind, const char *reason);
void quarantine_lift(struct quarantine *quarantine, enum flag_kind kind);
void quarantine_note_reached(struct quarantine *quarantine, const char *host);

/* Each gives the reason of this kind's quarantine if that stands in the way, or else NULL. */
const char *quarantine_check_request(const struct quarantine *quarantine, enum flag_kind kind,
                                     const struct paused_request *paused);
const char *quarantine_check_host(const struct quarantine *quarantine, enum flag_kind kind,
                                  const char *host);
const char *quarantine_check_write(const struct quarantine *quarantine, enum flag_kind kind);
