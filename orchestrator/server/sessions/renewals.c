#include "orchestrator/server/sessions/renewals.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/text.h"
#include "identity/cookies/cookie.h"
#include "identity/cookies/cookie_scope.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/fleet/profiles/contexts.h"
#include "orchestrator/fleet/profiles/leases.h"
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/sessions/profiles.h"
#include "orchestrator/server/sessions/saves.h"
#include "profiles/context.h"

#define WAIT_MS 2000
#define LIST_LIMIT 1000 /* of each list in live->renewal; what is past it is dropped */

/* live->renewal has:
 *   expected  the session has a token that may be replaced
 *   replaced  by identity: the latest of each cookie that a site has replaced
 *   kept      by identity: the latest of each that has gone into the profile
 *   tokens    {before, after, session} that wait their turn; a writer's are those of readers
 *   busy      a task runs */
struct task {
    struct live *live;
    struct server *server;
    struct profile_folder store;
    struct profile_place origin; /* the context that the session read */
    json_t *tokens, *offered;    /* one of them */
    json_t *note, *kept;
    int64_t version;
    struct claim *claim; /* in a fleet */
};

static json_t *member(struct live *live, const char *key, json_t *(*make)(void)) {
    if (!json_object_get(live->renewal, key))
        json_object_set_new(live->renewal, key, make());
    return json_object_get(live->renewal, key);
}

static void queue_token(struct live *live, json_t *token) {
    if (json_array_size(member(live, "tokens", json_array)) < LIST_LIMIT)
        json_array_append(member(live, "tokens", json_array), token);
}

/* Only over the very token that the session used: a later one, or a new login, stays. */
static bool keep(void *user, struct error *err) {
    struct task *task = user;
    json_auto_t *jar = profile_folder_read_jar(&task->store, err);
    json_auto_t *stored = cookie_list_by_identity(json_object_get(jar, "cookies"));
    size_t index;
    json_t *token;
    json_array_foreach (task->tokens, index, token) {
        json_t *after = json_object_get(token, "after");
        AUTO_FREE char *identity = cookie_identity(after);
        json_t *cookie = json_object_get(stored, identity);
        if (!json_equal(json_at(cookie, "value"), json_at(token, "before.value")) ||
            !cookie_continues_series(cookie, after))
            continue;
        json_object_set(cookie, "value", json_object_get(after, "value"));
        json_object_set(cookie, "expires", json_object_get(after, "expires"));
        json_object_set(task->kept, identity, after);
    }
    if (!json_object_size(task->kept))
        return jar != NULL;
    json_auto_t *made = profile_folder_commit_jar(&task->store, jar, task->note, err);
    task->version = json_int_or(made, "version", 0);
    return made != NULL;
}

/* A context that was deleted while the session read it must leave no cookies behind. */
static bool check_origin(void *user, struct error *err) {
    const struct profile_place *origin = &((struct task *)user)->origin;
    if (!origin->fleet)
        return context_check_exists(&origin->store, err);
    json_auto_t *note = contexts_describe(origin, err);
    return note != NULL;
}

static bool offer(void *user, struct error *err) {
    struct task *task = user;
    if (!task->origin.fleet && !check_origin(task, err))
        return false;
    json_auto_t *jar = json_pack("{sO s[]}", "cookies", task->offered, "origins");
    json_auto_t *made = profile_folder_commit_jar(&task->store, jar, task->note, err);
    task->version = json_int_or(made, "version", 0);
    return made != NULL;
}

static json_t *about(const struct task *task, const char *event) {
    return json_pack("{ss ss ss}", "event", event, "session", task->live->host->id, "identity",
                     task->store.identity);
}

static void tell(const struct task *task, const struct error *failure) {
    struct live *live = task->live;
    const char *context = json_text_at(live->record, "context.id");
    if (failure) {
        log_event("error", about(task, "profile.failure"),
                  "session %s: the cookies that a site replaced were not stored: %s",
                  live->host->id, failure->message);
        if (task->offered)
            json_put(live->record, "context.error", json_clean(failure->message));
    } else if (task->offered && task->version) {
        log_event("warning", about(task, "profile.offered"),
                  "session %s only read its profile, but a site replaced a stored login in it; if "
                  "later sessions are logged out, run `vitrine profile adopt %s --context %s`",
                  live->host->id, task->store.identity, context);
    } else if (task->version) {
        json_object_update(member(live, "kept", json_object), task->kept);
    }
    if (failure || task->version)
        saves_add(live, saves_describe(task->store.context, json_text_at(task->note, "reason"),
                                       task->version, failure ? failure->message : NULL));
}

static void keep_queued(struct live *live);

static void finish(void *user, const struct error *failure) {
    struct task *task = user;
    struct live *live = task->live;
    leases_drop(task->claim);
    /* A version that waits for the bucket is safe on the disk. */
    tell(task, task->version && failure && failure->kind == ERR_UNAVAILABLE ? NULL : failure);
    json_decref(task->tokens);
    json_decref(task->offered);
    json_decref(task->note);
    json_decref(task->kept);
    free(task);
    json_object_del(live->renewal, "busy");
    keep_queued(live);
    live_job_done(live);
}

static void stored(void *user, const struct error *failure) {
    struct task *task = user;
    profiles_edited(task->server);
    if (failure || !task->claim || !task->version) {
        finish(task, failure);
        return;
    }
    leases_send(task->claim, NULL, finish, task);
    task->claim = NULL;
}

/* A writer would save the old token over the new, so the new one waits for its end. */
static void begin(void *user, const struct error *failure) {
    struct task *task = user;
    struct live *holder = profiles_holder(task->server, task->store.identity, task->store.context);
    json_auto_t *policy = identities_policy(task->server, task->store.identity);
    struct error err;
    if (failure || !policy || text_equals(task->live->end_reason, "identityDeleted")) {
        finish(task, failure);
    } else if (holder) {
        for (size_t i = 0; i < json_array_size(task->tokens); i++)
            queue_token(holder, json_array_get(task->tokens, i));
        finish(task, task->offered && !profiles_held(holder, &err) ? &err : NULL);
    } else if (!audit_write(task->server, NULL, "profile.change",
                            json_pack("{ss ss sO}", "identity", task->store.identity, "context",
                                      task->store.context, "reason", json_at(task->note, "reason")),
                            &err)) {
        finish(task, &err);
    } else {
        task->server->profile_edits++;
        serial_run(task->server->profile_work, task->offered ? offer : keep, stored, task);
    }
}

/* Under the lease on the offers, for which a deletion waits. */
static void claimed(void *user, const struct error *failure) {
    struct task *task = user;
    if (failure || !task->offered)
        begin(task, failure);
    else
        leases_run(task->server->fleet->leases, check_origin, begin, task);
}

/* Takes `tokens` and `offered`, which no other thread may share. */
static void start(struct live *live, json_t *tokens, json_t *offered) {
    struct server *server = live->host->server;
    const char *context = json_text_at(live->record, "context.id");
    struct task *task = memory_new(sizeof *task);
    *task = (struct task){
        live,
        server,
        profiles_store(server, json_text_at(live->record, "identity"),
                       offered ? profile_folder_offer_context(context).text : context),
        .tokens = tokens,
        .offered = offered,
        .kept = json_object()};
    task->note = json_pack("{ss ss}", "reason", offered ? "offer" : "renewal", "session",
                           json_text_or(json_array_get(tokens, 0), "session", live->host->id));
    task->origin.store = profiles_store(server, task->store.identity, context);
    if (server->fleet)
        task->origin = leases_place(server->fleet->leases, &task->origin.store);
    live->jobs++;
    json_put(live->renewal, "busy", json_true());
    if (server->fleet)
        task->claim = leases_claim(server->fleet->leases, &task->store,
                                   (struct profile_wish){true, true, HEAD_LATEST}, claimed, task);
    else
        begin(task, NULL);
}

static void keep_queued(struct live *live) {
    json_t *tokens = json_object_get(live->renewal, "tokens");
    if (!json_array_size(tokens) || json_object_get(live->renewal, "busy"))
        return;
    json_t *own = json_deep_copy(tokens);
    json_array_clear(tokens);
    start(live, own, NULL);
}

/* Nothing of a host's is taken on trust. */
void renewals_receive(struct live *live, const json_t *note) {
    if (json_bool_or(live->record, "context.persist", false) ||
        !json_at(live->record, "context.version"))
        return;
    json_t *replaced = member(live, "replaced", json_object), *given;
    size_t index;
    if (json_bool_or(note, "expected", false))
        json_put(live->renewal, "expected", json_true());
    json_array_foreach (json_object_get(note, "cookies"), index, given) {
        struct error err;
        json_auto_t *before = cookie_normalise(json_object_get(given, "before"), &err),
                    *after = cookie_normalise(json_object_get(given, "after"), &err);
        AUTO_FREE char *identity = cookie_identity(after);
        if (!before || !after)
            continue;
        if (json_object_size(replaced) < LIST_LIMIT || json_object_get(replaced, identity))
            json_object_set(replaced, identity, after);
        json_auto_t *token =
            json_pack("{sO sO ss}", "before", before, "after", after, "session", live->host->id);
        if (cookie_continues_series(before, after) &&
            !cookie_has_expired(after, clock_wall_ms() / 1000))
            queue_token(live, token);
    }
    keep_queued(live);
}

/* With its latest token kept, a site gives later sessions its other cookies anew. */
static json_t *unkept(struct live *live) {
    json_auto_t *renewed = json_object();
    json_t *replaced = member(live, "replaced", json_object), *list = json_array(), *cookie;
    const char *identity;
    json_object_foreach (member(live, "kept", json_object), identity, cookie)
        if (json_equal(cookie, json_object_get(replaced, identity)))
            json_object_set_new(renewed, cookie_site(cookie), json_true());
    json_object_foreach (replaced, identity, cookie)
        if (!json_object_get(renewed, cookie_site(cookie)) || cookie_series_length(cookie))
            if (!json_equal(cookie, json_object_get(json_at(live->renewal, "kept"), identity)))
                json_array_append_new(list, json_deep_copy(cookie));
    return list;
}

void renewals_finish(struct live *live) {
    json_auto_t *offered = unkept(live);
    json_object_del(live->renewal, "expected");
    if (json_array_size(offered))
        start(live, NULL, take_json(&offered));
    else
        keep_queued(live);
}

bool renewals_worth_waiting(const struct server *server, const json_t *terms,
                            int64_t since_steady_ms) {
    const struct live *live = NULL;
    while (clock_steady_ms() - since_steady_ms < WAIT_MS &&
           (live = sessions_next(server->sessions, live)))
        if ((json_object_get(live->renewal, "busy") ||
             (live->closing && json_object_get(live->renewal, "expected"))) &&
            json_equal(json_at(live->record, "identity"), json_at(terms, "session.identity")) &&
            json_equal(json_at(live->record, "context.id"), json_at(terms, "session.context.id")))
            return true;
    return false;
}
