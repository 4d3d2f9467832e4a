#include "orchestrator/server/sessions/starting.h"

#include "base/clock.h"
#include "base/memory.h"
#include "orchestrator/sandbox/safeguards.h"
#include "orchestrator/server/profiles/profile_request.h"

struct starting {
    struct starting_needs needs;
    size_t waiting;
};

struct start {
    struct starting *starting;
    struct principal *principal;
    json_t *document; /* which `options` point into */
    struct session_options options;
    enum admit_as as;
    int64_t asked_steady_ms;
    struct profile_request *profile; /* until there is a session or a refusal */
    struct queue_place *place;       /* while it is in the queue */
    bool has_turn, is_cancelled;
    start_fn *on_started;
    void *user;
};

/* The outcome of one step of an attempt. A step that waits has arranged for the next attempt. */
enum step { STEP_REFUSED, STEP_WAITS, STEP_PASSED };

static void attempt(struct start *start);

static void finish(struct start *start, struct active_session *session,
                   const struct error *failure) {
    start->on_started(start->user, session, failure);
    principal_unref(start->principal);
    json_decref(start->document);
    free(start);
}

static void stop_waiting(struct start *start) {
    profile_request_free(start->profile);
    start->profile = NULL;
    start->starting->waiting--;
}

static void on_refused(void *user, const struct error *failure) {
    finish(user, NULL, failure);
}

static void refuse(struct start *start, const struct error *failure) {
    stop_waiting(start);
    callback_done(start->starting->needs.loop, on_refused, start, failure);
}

static void on_session_started(void *user, struct active_session *session) {
    if (session->state == SESSION_RUNNING) {
        finish(user, session, NULL);
        return;
    }
    struct error err;
    error_set(&err, ERR_UNAVAILABLE, "the session %s did not start: %s", session->id,
              json_text_or(session->record, "endMessage", session->end_reason));
    finish(user, NULL, &err);
}

static void on_wait_over(void *user, const struct error *failure) {
    struct start *start = user;
    start->has_turn = start->place != NULL;
    start->place = NULL;
    if (failure)
        refuse(start, failure);
    else
        attempt(start);
}

static enum step vet_browser(struct start *start, const struct admitted *admitted,
                             struct error *err) {
    bool narrows_domains = json_array_size(start->options.allowed_domains) > 0;
    unsigned needed =
        safeguards_required(admitted->identity->policy, &admitted->launch, narrows_domains);
    enum vetting_state state = vetting_ask(start->starting->needs.vetting, admitted->launch.engine,
                                           needed, on_wait_over, start, err);
    if (state == VETTING_UNDER_WAY)
        return STEP_WAITS;
    return state == VETTING_PASSED ? STEP_PASSED : STEP_REFUSED;
}

static enum step check_other_sessions(struct start *start, const struct admitted *admitted,
                                      struct error *err) {
    const struct starting_needs *needs = &start->starting->needs;
    const struct policy *policy = admitted->identity->policy;
    if (!start->has_turn && capacity_needs_refresh(needs->capacity, policy)) {
        needs->cluster->ops->refresh(needs->cluster, on_wait_over, start);
        return STEP_WAITS;
    }
    if (profile_request_waits(start->profile, admitted->identity->name, start->options.context,
                              admitted->saves_profile))
        return STEP_WAITS;
    if (!capacity_check_best_node(needs->capacity, err) ||
        !profile_request_check_free(start->profile, err))
        return STEP_REFUSED;
    return capacity_check_identity(needs->capacity, policy, err) ? STEP_PASSED : STEP_REFUSED;
}

/* This comes before the queue, because a request that has its turn cannot wait for storage. A
 * server that is stopping skips it, since the next step refuses the session anyway. */
static enum step acquire_profile(struct start *start, const struct admitted *admitted,
                                 struct error *err) {
    (void)admitted;
    const struct starting_needs *needs = &start->starting->needs;
    if (capacity_is_closed(needs->capacity) || profile_request_is_ready(start->profile))
        return STEP_PASSED;
    if (!identities_check_ready(needs->identities, err))
        return STEP_REFUSED;
    profile_request_acquire(start->profile);
    return STEP_WAITS;
}

static void describe_cancellation(struct error *err) {
    error_set(err, ERR_LIMIT, "the client left while it waited for a session");
}

static enum step find_room(struct start *start, const struct admitted *admitted,
                           struct error *err) {
    const struct starting_needs *needs = &start->starting->needs;
    bool must_queue = capacity_is_full(needs->capacity) || !queue_is_empty(needs->queue);
    if (start->has_turn || !must_queue)
        return capacity_check(needs->capacity, err) ? STEP_PASSED : STEP_REFUSED;
    if (start->is_cancelled) {
        describe_cancellation(err);
        return STEP_REFUSED;
    }
    start->place = queue_join(needs->queue, admitted->principal->name, start->asked_steady_ms,
                              on_wait_over, start, err);
    return start->place ? STEP_WAITS : STEP_REFUSED;
}

/* Each attempt decides everything afresh, because the key or the policy may have changed. */
static void attempt(struct start *start) {
    static enum step (*const steps[])(struct start *, const struct admitted *, struct error *) = {
        vet_browser, check_other_sessions, acquire_profile, find_room};
    const struct starting_needs *needs = &start->starting->needs;
    AUTO_ADMITTED struct admitted admitted = {0};
    struct error err;
    enum step outcome = STEP_REFUSED;
    if (admission_decide(needs->identities, start->principal, &start->options, start->as, &admitted,
                         &err))
        outcome = STEP_PASSED;
    for (size_t i = 0; i < COUNT(steps) && outcome == STEP_PASSED; i++)
        outcome = steps[i](start, &admitted, &err);
    if (outcome == STEP_WAITS)
        return;
    struct active_session *session =
        outcome == STEP_PASSED ? lifecycle_create(needs->lifecycle, &admitted, &err) : NULL;
    if (!session) {
        refuse(start, &err);
        return;
    }
    stop_waiting(start);
    active_session_await_start(session, on_session_started, start);
}

static struct start *begin(struct starting *starting, struct principal *principal, json_t *options,
                           enum admit_as as, const struct rerun_source *source,
                           start_fn *on_started, void *user) {
    struct start *start = memory_new(sizeof *start);
    *start = (struct start){
        .starting = starting,
        .principal = principal_ref(principal),
        .document = json_incref(options),
        .options.rerun = source,
        .as = as,
        .asked_steady_ms = clock_steady_ms(),
        .profile = profile_request_new(starting->needs.profiles, on_wait_over, start),
        .on_started = on_started,
        .user = user,
    };
    starting->waiting++;
    struct error err;
    if (principal_check(principal, as == ADMIT_LOGIN ? OPERATORS : DRIVERS, NULL, &err) &&
        session_options_parse(options, &start->options, &err))
        attempt(start);
    else
        refuse(start, &err);
    return start;
}

struct start *starting_begin(struct starting *starting, struct principal *principal,
                             json_t *options, enum admit_as as, start_fn *on_started, void *user) {
    return begin(starting, principal, options, as, NULL, on_started, user);
}

struct start *starting_begin_rerun(struct starting *starting, struct principal *principal,
                                   json_t *options, const struct rerun_source *source,
                                   start_fn *on_started, void *user) {
    return begin(starting, principal, options, ADMIT_AGENT, source, on_started, user);
}

void starting_cancel(struct start *start) {
    start->is_cancelled = true;
    if (!start->place)
        return;
    struct error err;
    describe_cancellation(&err);
    queue_leave(start->starting->needs.queue, start->place);
    on_wait_over(start, &err);
}

size_t starting_count_waiting(const struct starting *starting) {
    return starting->waiting;
}

struct starting *starting_new(struct starting_needs needs) {
    struct starting *starting = memory_new(sizeof *starting);
    starting->needs = needs;
    return starting;
}
