/* Commands that wait while a person has control, in the order of their coming. No I/O. */
#pragma once
#include "base/bytes.h"

#include <sys/queue.h>

#define CDP_BACKLOG_COMMANDS 10000
#define CDP_BACKLOG_BYTES ((size_t)128 << 20)

struct cdp_waiting_command {
    TAILQ_ENTRY(cdp_waiting_command) link;
    void *owner;
    struct span text;
};

struct cdp_backlog {
    TAILQ_HEAD(, cdp_waiting_command) commands;
    size_t count, bytes;
};

void cdp_backlog_init(struct cdp_backlog *backlog);
bool cdp_backlog_add(struct cdp_backlog *backlog, void *owner, struct span text,
                     struct error *err); /* copies it */
struct cdp_waiting_command *
cdp_backlog_take(struct cdp_backlog *backlog); /* the oldest, or NULL; free it */
void cdp_backlog_drop(struct cdp_backlog *backlog, const void *owner);

/* Whether a page may be standing still until its client sends this, so that it must not wait. */
bool cdp_backlog_lets_pass(const char *method);
