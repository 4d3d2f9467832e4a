/* The detector `hiddenText`. hidden_text.js does the finding, and this raises its flags. */
#pragma once
#include "orchestrator/session/monitor/quarantine.h"
#include "orchestrator/session/page/observer.h"

struct hidden_text;
extern const struct part hidden_text_part;

struct hidden_text *hidden_text_new(struct session *session, struct observer *observer,
                                    struct flags *flags, struct quarantine *quarantine);
