#include "orchestrator/server/starting.h"

#include "base/clock.h"
#include "base/memory.h"
#include "orchestrator/server/admission.h"
#include "orchestrator/server/profiles.h"

/* A client may ask for its next session before the host has heard that it left the last. */
#define CLOSING_GRACE_MS 300
#define CLOSING_LIMIT_MS 90000
#define RETRY_MS 10

struct start {
    struct request *request;
    json_t *options;
    enum admit_as as;
    struct timer *retry;
    int64_t asked_steady_ms;
    bool (*on_running)(struct live *live, struct request *request, struct error *err);
};

static void finish(struct start *start, const struct error *failure) {
    if (failure)
        http_reply_error(start->request, failure);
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

/* A reader also waits for a writer that is closing, so that it gets the login just made. */
static void attempt(void *user) {
    struct start *start = user;
    struct server *server = start->request->owner;
    struct error err;
    json_auto_t *terms =
        admission_decide(server, start->request->key, start->options, start->as, &err);
    if (!terms) {
        finish(start, &err);
        return;
    }
    const struct live *holder = profiles_holder(server, json_text_at(terms, "session.identity"),
                                                json_text_at(terms, "session.context.id"));
    bool writes = json_bool_or(terms, "session.context.persist", false);
    int64_t waited_ms = clock_steady_ms() - start->asked_steady_ms;
    if (server->profile_edits || (holder && waited_ms < (holder->closing ? CLOSING_LIMIT_MS
                                                         : writes        ? CLOSING_GRACE_MS
                                                                         : 0))) {
        timer_start(start->retry, RETRY_MS);
        return;
    }
    bool ok = (!holder || !writes || profiles_held(holder, &err)) &&
              admission_check_room(server, terms, &err);
    struct live *live = ok ? sessions_create(server->sessions, terms, &err) : NULL;
    if (live)
        live_wait(live, LIVE_STARTED, started, start);
    else
        finish(start, &err);
}

void starting_begin(struct request *request, json_t *options, enum admit_as as,
                    bool (*on_running)(struct live *live, struct request *request,
                                       struct error *err)) {
    struct start *start = memory_new(sizeof *start);
    *start = (struct start){request, json_incref(options), as, NULL, clock_steady_ms(), on_running};
    start->retry = timer_new(((struct server *)request->owner)->loop, attempt, start);
    attempt(start);
}
