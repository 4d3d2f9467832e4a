/* Commands that wait while a person has control, in the order in which they came. No I/O. */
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
/* Copies `text`. */
bool cdp_backlog_add(struct cdp_backlog *backlog, void *owner, struct span text, struct error *err);
/* Gives the oldest, which the caller frees, or NULL. */
struct cdp_waiting_command *cdp_backlog_take(struct cdp_backlog *backlog);
void cdp_backlog_drop(struct cdp_backlog *backlog, const void *owner);

/* Whether a page may be standing still until its client sends this, so that it must not wait. */
bool cdp_backlog_lets_pass(const char *method);
