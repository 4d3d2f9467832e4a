/* Stands in for the gate during a trial. It dials nothing, and answers each plain HTTP request with
 * an empty page. Thread: the event loop. */
#pragma once
#include "base/os/loop.h"

#define TRIAL_SITE "http://localhost"
#define TRIAL_FORBIDDEN "/forbidden"

struct trial_site { /* starts zeroed, and lasts as long as the loop runs */
    uv_loop_t *loop;
    struct listener *listener;
    bool saw_forbidden;
};

void trial_site_start(struct trial_site *site, uv_loop_t *loop, int gate_fd); /* takes the socket */
