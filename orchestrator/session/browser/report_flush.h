/* A renderer holds its reports back until its script ends, and sends them before any reply. So the
 * host learns what pages and workers have done up to now by having each reply to a command. */
#pragma once
#include "orchestrator/session/browser/tabs.h"

/* `on_flushed` fires once, and never from inside this call. `is_whole` is false if some target has
 * not replied within 5 seconds. */
void report_flush(struct session *session, const struct tabs *tabs,
                  void (*on_flushed)(void *user, bool is_whole), void *user);
