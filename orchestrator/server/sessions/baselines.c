#include "orchestrator/server/sessions/baselines.h"

#include "base/clock.h"
#include "base/memory.h"
#include "orchestrator/wire/baseline.h"

#define KEPT_MS 10000

struct baselines {
    struct session_store *store;
    json_t *kept;        /* by identity: {baseline, until} */
    int64_t forgettings; /* a query that was under way during one is not kept */
};

struct loading {
    struct baselines *baselines;
    char identity[TEXT_NAME_SIZE];
    int64_t forgettings;
    result_fn *on_loaded;
    void *user;
};

json_t *baselines_find(const struct baselines *baselines, const char *identity) {
    const json_t *kept = json_object_get(baselines->kept, identity);
    return clock_steady_ms() < json_int_or(kept, "until", 0) ? json_at(kept, "baseline") : NULL;
}

void baselines_forget(struct baselines *baselines, const char *identity) {
    baselines->forgettings++;
    json_object_del(baselines->kept, identity);
}

static void drop_expired(struct baselines *baselines) {
    const char *identity;
    json_t *kept;
    void *next;
    json_object_foreach_safe (baselines->kept, next, identity, kept)
        if (!baselines_find(baselines, identity))
            json_object_del(baselines->kept, identity);
}

static void on_history_summed(void *user, json_t *rows, const struct error *failure) {
    AUTO_FREE struct loading *loading = user;
    struct baselines *baselines = loading->baselines;
    const json_t *history = json_array_get(rows, 0);
    json_auto_t *baseline =
        failure ? NULL : baseline_make(json_at(history, "usages"), json_at(history, "habits"));
    drop_expired(baselines);
    if (baseline && loading->forgettings == baselines->forgettings)
        json_object_set_new(baselines->kept, loading->identity,
                            json_pack("{sO sI}", "baseline", baseline, "until",
                                      (json_int_t)clock_steady_ms() + KEPT_MS));
    loading->on_loaded(loading->user, baseline, failure);
}

void baselines_load(struct baselines *baselines, const char *identity, result_fn *on_loaded,
                    void *user) {
    struct loading *loading = memory_new(sizeof *loading);
    *loading = (struct loading){baselines, "", baselines->forgettings, on_loaded, user};
    TEXT_SET(loading->identity, identity);
    session_store_sum_history(baselines->store, identity, BASELINE_MOST_SESSIONS, on_history_summed,
                              loading);
}

/* One more session changes much while the history is short, and the query is then cheap. */
static void on_session_ended(void *user, struct active_session *session) {
    struct baselines *baselines = user;
    int64_t known = json_int_or(baselines_find(baselines, session->identity), "sessions", 0);
    if (json_int_or(session->record, "usage.requests", 0) && known <= BASELINE_FEWEST_FOR_PATHS)
        baselines_forget(baselines, session->identity);
}

struct baselines *baselines_new(struct session_store *store, struct registry *registry) {
    static const struct registry_events events = {.on_ended = on_session_ended};
    struct baselines *baselines = memory_new(sizeof *baselines);
    *baselines = (struct baselines){store, json_object(), 0};
    registry_subscribe(registry, &events, baselines);
    return baselines;
}
