/* Takes a request for a session to the point where the session runs. On the way it may wait for the
 * browser's trial, for the profile, for the other nodes' counts and for a place.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/server/hosts/vetting.h"
#include "orchestrator/server/sessions/admission.h"
#include "orchestrator/server/sessions/lifecycle.h"
#include "orchestrator/server/sessions/queue.h"

struct starting;
struct start;

struct starting_needs {
    uv_loop_t *loop;
    const struct identities *identities;
    struct vetting *vetting;
    struct profiles *profiles;
    struct cluster *cluster;
    const struct capacity *capacity;
    struct queue *queue;
    struct lifecycle *lifecycle;
};

struct starting *starting_new(struct starting_needs needs);

/* Either `session` is running, or `failure` says why there is none. Both are borrowed. */
typedef void start_fn(void *user, struct active_session *session, const struct error *failure);

/* `options` is the body of POST /v1/sessions, not yet checked; checking may change it. Keeps
 * references to it and to `principal`. `on_started` fires once, never from inside this call, and
 * the handle is valid until then. */
struct start *starting_begin(struct starting *starting, struct principal *principal,
                             json_t *options, enum admit_as as, start_fn *on_started, void *user);
/* The same for an agent's re-run. Keeps `source` until `on_started`. */
struct start *starting_begin_rerun(struct starting *starting, struct principal *principal,
                                   json_t *options, const struct rerun_source *source,
                                   start_fn *on_started, void *user);
/* The client has left, so the request gives up its place in the queue. `on_started` still fires,
 * and not from inside this call: with a failure, or with a session that needed no such wait. */
void starting_cancel(struct start *start);

size_t starting_count_waiting(const struct starting *starting); /* for any of those causes */
