/* Logs what happens inside pages, whichever client or script does it: clicks, keys, choices, drags,
 * submissions and errors. Typed text is left to typing.h. */
#pragma once
#include "orchestrator/session/page/script_attribution.h"
#include "orchestrator/session/page/typing.h"

struct page_log;
extern const struct part page_log_part;

struct page_log *page_log_new(struct session *session, struct masking *masking, struct tabs *tabs,
                              struct observer *observer, struct typing *typing,
                              const struct script_attribution *attribution);
