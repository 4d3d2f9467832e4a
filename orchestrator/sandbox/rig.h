/* A sandbox that a check drives by blocking calls, outside any session. */
#pragma once
#include "cdp/pipe.h"
#include "orchestrator/sandbox/extension_folder.h"
#include "orchestrator/sandbox/sandbox.h"
#include "orchestrator/sandbox/trial_site.h"

struct rig { /* starts zeroed, but for the optional functions, which get the rig as `user` */
    const char *(*unpack)(void *user, struct error *err); /* as in sandbox_events */
    void (*on_cdp_event)(void *user, const struct cdp_message *event);
    uv_loop_t *loop;
    struct sandbox *sandbox;
    struct cdp_pipe *pipe;
    struct timer *deadline;
    struct trial_site site; /* stands in for the gate */
    struct extension_folder extensions;
    int64_t refused_calls[2]; /* how many the sandbox has reported, and how many its guest */
    bool exited, answered;
    json_t *result;   /* of the last command */
    struct error err; /* why it ended early */
};

bool rig_read_plan(struct launch_plan *plan, struct error *err); /* from standard input */
/* Keeps `plan`, and gives up root. The sandbox is killed after a minute. */
bool rig_start(struct rig *rig, const struct launch_plan *plan);
/* Takes `params`, and runs the loop until the reply. Gives its result until the next call, or NULL
 * if the command failed. */
const json_t *rig_call(struct rig *rig, const char *session, const char *method, json_t *params);
/* A sandbox that has not answered is on its way out, and its exit says why. So it is killed only if
 * it `has_answered`. */
void rig_stop(struct rig *rig, bool has_answered);
