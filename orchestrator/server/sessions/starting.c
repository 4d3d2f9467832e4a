#include "orchestrator/server/sessions/starting.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "identity/policy/policy.h"
#include "orchestrator/fleet/profiles/leases.h"
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/api/browserbase/projects.h"
#include "orchestrator/server/sessions/admission.h"
#include "orchestrator/server/sessions/profiles.h"
#include "orchestrator/server/sessions/queue.h"
#include "orchestrator/server/sessions/renewals.h"
#include "orchestrator/server/sessions/session_options.h"
#include "orchestrator/server/sessions/vetting.h"

struct start {
    struct request *request;
    json_t *options;
    enum admit_as as;
    struct timer *retry;
    int64_t asked_steady_ms;
    bool (*on_running)(struct live *live, struct request *request, struct error *err);
    struct claim *claim; /* in a fleet: on the profile, until the session exists */
};

static void finish(struct start *start, const struct error *failure) {
    if (failure)
        http_reply_error(start->request, failure);
    leases_drop(start->claim);
    timer_free(start->retry);
    json_decref(start->options);
    free(start);
}

static void started(void *user, struct live *live) {
    struct start *start = user;
    struct error err;
    if (!live_is_running(live))
        error_set(
            &err, ERR_UNAVAILABLE, "the session %s did not start: %s", live->host->id,
            json_text_or(live->record, "endMessage", json_text_or(live->record, "endReason", "")));
    finish(start,
           live_is_running(live) && start->on_running(live, start->request, &err) ? NULL : &err);
}

/* Turns projectId into the identity, and completes a viewport that has one side alone. */
static bool settle(const struct request *request, json_t *options, struct error *err) {
    if (!session_options_check(options, err))
        return false;
    const char *project = json_text_at(options, "projectId");
    const char *named = json_text_at(options, "identity");
    const char *identity = projects_identity(request->owner, request->key, project ?: named, err);
    if (project && !identity)
        return error_prefix(err, "projectId");
    if (project && named && !text_equals(named, identity))
        return error_set(err, ERR_INVALID,
                         "projectId: it stands for the identity \"%s\", but \"%s\" is named too; "
                         "give one of them",
                         identity, named);
    json_t *viewport = json_at(options, "browserSettings.viewport");
    if (identity && viewport) {
        json_auto_t *policy = identities_policy(request->owner, identity);
        json_auto_t *launch = policy_launch_settings(policy, NULL);
        json_object_update_missing_new(viewport,
                                       json_pack("{sO* sO*}", "width", json_at(launch, "width"),
                                                 "height", json_at(launch, "height")));
    }
    if (project)
        json_put(options, "identity", json_string(identity));
    return true;
}

static void take_turn(void *user, const struct error *failure);

static void resume(void *user, const struct error *failure);

/* True if it has asked the bucket, or refused. That comes before the queue, whose turns cannot
 * wait. */
static bool awaits_profile(struct start *start, const json_t *terms, bool writes) {
    struct server *server = start->request->owner;
    if (!server->fleet || server->stopping)
        return false;
    struct profile_folder store = profiles_store(server, json_text_at(terms, "session.identity"),
                                                 json_text_at(terms, "session.context.id"));
    struct error err;
    if (leases_cover(start->claim, &store, writes))
        return false;
    if (!fleet_may_admit(server->fleet, &err)) {
        finish(start, &err);
        return true;
    }
    leases_drop(start->claim);
    start->claim = leases_claim(server->fleet->leases, &store,
                                (struct profile_wish){.writes = writes}, resume, start);
    server->queued++;
    return true;
}

/* True if the browser is being tried, or is unfit for these terms. */
static bool awaits_vetting(struct start *start, const json_t *terms) {
    struct server *server = start->request->owner;
    struct error err;
    enum vetting_state state = vetting_ask(server->vetting, terms, resume, start, &err);
    if (state == VETTING_REFUSED)
        finish(start, &err);
    server->queued += state == VETTING_UNDER_WAY;
    return state != VETTING_PASSED;
}

static void attempt(struct start *start, bool has_turn) {
    struct server *server = start->request->owner;
    struct error err;
    json_auto_t *terms =
        admission_decide(server, start->request->key, start->options, start->as, &err);
    if (!terms || !session_options_fit(start->options, json_at(terms, "policy"), &err)) {
        finish(start, &err);
        return;
    }
    if (awaits_vetting(start, terms))
        return;
    const struct live *holder = profiles_holder(server, json_text_at(terms, "session.identity"),
                                                json_text_at(terms, "session.context.id"));
    bool writes = json_bool_or(terms, "session.context.persist", false);
    if ((!has_turn && admission_awaits_fleet(server, terms)) || server->profile_edits ||
        renewals_worth_waiting(server, terms, start->asked_steady_ms) ||
        profiles_worth_waiting(holder, writes, start->asked_steady_ms)) {
        server->queued++;
        timer_start(start->retry, PROFILES_POLL_MS);
        return;
    }
    if (!admission_check_best_node(server, &err)) {
        finish(start, &err);
        return;
    }
    bool ok = (!holder || !writes || profiles_held(holder, &err)) &&
              admission_check_identity_room(server, terms, &err);
    if (ok && awaits_profile(start, terms, writes))
        return;
    if (ok && !has_turn && (admission_is_full(server) || !queue_is_empty(server->queue))) {
        queue_wait(server->queue, start->request, start->asked_steady_ms, take_turn, start);
        return;
    }
    struct live *live = ok && admission_has_room(server, &err)
                            ? sessions_create(server->sessions, terms, &err)
                            : NULL;
    leases_drop(start->claim);
    start->claim = NULL;
    if (live)
        live_wait(live, LIVE_STARTED, started, start);
    else
        finish(start, &err);
}

/* All is decided afresh, since the key or the policy may have changed meanwhile. */
static void take_turn(void *user, const struct error *failure) {
    if (failure)
        finish(user, failure);
    else
        attempt(user, true);
}

static void resume(void *user, const struct error *failure) {
    struct start *start = user;
    ((struct server *)start->request->owner)->queued--;
    if (failure)
        finish(start, failure);
    else
        attempt(start, false);
}

static void attempt_again(void *user) {
    resume(user, NULL);
}

void starting_begin(struct request *request, json_t *options, enum admit_as as,
                    bool (*on_running)(struct live *live, struct request *request,
                                       struct error *err)) {
    struct start *start = memory_new(sizeof *start);
    *start = (struct start){request,           json_incref(options), as,  NULL,
                            clock_steady_ms(), on_running,           NULL};
    start->retry = timer_new(((struct server *)request->owner)->loop, attempt_again, start);
    struct error err;
    if (settle(request, options, &err))
        attempt(start, false);
    else
        finish(start, &err);
}
