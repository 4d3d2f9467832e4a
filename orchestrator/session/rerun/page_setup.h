/* Runs page_setup.js before any script of a page or worker. In a session with a full archive, that
 * seeds Math.random. In a re-run, it uses the same seed, and also sets the clock back. */
#pragma once
#include "orchestrator/session/rerun/replayer.h"

struct page_setup;
extern const struct part page_setup_part;

struct page_setup *page_setup_new(struct session *session, struct tabs *tabs,
                                  const struct spooler *spooler, const struct replayer *replayer);
