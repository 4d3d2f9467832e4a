/* The work that this node owes the bucket for each session. It is done for one session at a time,
 * in the steps of settlement.h, and retried until it succeeds. Thread: the event loop. */
#pragma once
#include "orchestrator/fleet/fleet.h"

bool upload_queue_start(struct fleet *fleet,
                        struct error *err); /* blocks; finds what is left over */
void upload_queue_ask(struct fleet *fleet, const char *id);
size_t upload_queue_count(const struct fleet *fleet);
void upload_queue_take_news(struct fleet *fleet); /* after any job that may have read a record */

/* Takes `act`, which is {"hold": HOLD}, {"unhold": HOLD}, {"stamp": a late timestamp} or
 * {"erasure": WHY, "stub": what stays of the record}. `on_done` fires once, and may be NULL for
 * what can wait its turn and be tried again later. */
void upload_queue_decide(struct fleet *fleet, const char *id, json_t *act,
                         void (*on_done)(void *user, const struct error *failure), void *user);
