/* Reads what the first process of a sandbox, or of its guest, reports (inside/layout.h), and
 * answers a guest's question for the time. Thread: the event loop. */
#pragma once
#include "base/os/loop.h"
#include "orchestrator/sandbox/inside/layout.h"

struct report_reader;

/* Takes `fd`. A guest can be hostile, so a report may hold anything. */
struct report_reader *report_reader_new(uv_loop_t *loop, int fd,
                                        void (*on_report)(void *user, struct report report),
                                        void *user);
void report_reader_send(struct report_reader *reader, enum order order); /* accepts NULL */
/* Reads what is left, and frees the reader. Accepts NULL. */
void report_reader_finish(struct report_reader *reader);
