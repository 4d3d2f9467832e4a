#include "orchestrator/server/profiles/renewals.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "identity/cookies/cookie.h"
#include "identity/cookies/cookie_scope.h"
#include "orchestrator/server/profiles/profile_edit.h"
#include "orchestrator/server/profiles/profiles_private.h"

#define LIST_LIMIT 1000 /* of replaced cookies, and of tokens; what is past it is dropped */

/* A cookie that continues a stored series. Nothing else refers to its JSON. */
struct token {
    json_t *before, *after;
    char session[TEXT_NAME_SIZE]; /* in which the site replaced it */
};

struct tokens {
    struct token *list;
    size_t count;
};

struct renewals {
    struct profiles *profiles;
    struct profile_use *use;
    json_t *replaced;     /* by cookie_identity: the latest of each that a site has replaced */
    json_t *kept;         /* likewise: the latest of each that has gone into the profile */
    struct tokens queued; /* a writer's are those that readers have left with it */
    const struct renewals_events *events;
    void *user;
};

/* One edit, which stores either `tokens` or `offered`. */
struct task {
    struct renewals *renewals;
    struct profile_folder target;
    enum save_reason reason;
    struct tokens tokens;
    json_t *offered, *note;
    json_t *kept;
    bool is_needless; /* it ended before its work, and that is no failure */
};

static void tokens_add(struct tokens *tokens, const json_t *before, const json_t *after,
                       const char *session) {
    if (tokens->count == LIST_LIMIT)
        return;
    if (!tokens->list)
        tokens->list = memory_new(LIST_LIMIT * sizeof *tokens->list);
    struct token *token = &tokens->list[tokens->count++];
    *token = (struct token){json_deep_copy(before), json_deep_copy(after), ""};
    TEXT_SET(token->session, session);
}

static void tokens_clear(struct tokens *tokens) {
    for (size_t i = 0; i < tokens->count; i++) {
        json_decref(tokens->list[i].before);
        json_decref(tokens->list[i].after);
    }
    free(tokens->list);
}

/* A token replaces only the very one that its session used, so a later one or a new login stays. */
static void apply_tokens(struct task *task, json_t *jar) {
    json_auto_t *stored = cookie_list_by_identity(json_object_get(jar, "cookies"));
    for (size_t i = 0; i < task->tokens.count; i++) {
        const struct token *token = &task->tokens.list[i];
        AUTO_FREE char *identity = cookie_identity(token->after);
        json_t *cookie = json_object_get(stored, identity);
        if (!json_equal(json_at(cookie, "value"), json_at(token->before, "value")) ||
            !cookie_continues_series(cookie, token->after))
            continue;
        json_object_set(cookie, "value", json_object_get(token->after, "value"));
        json_object_set(cookie, "expires", json_object_get(token->after, "expires"));
        json_object_set(task->kept, identity, token->after);
    }
}

static bool store_cookies(void *user, int64_t *version, struct error *err) {
    struct task *task = user;
    json_auto_t *jar = task->offered ? json_pack("{sO s[]}", "cookies", task->offered, "origins")
                                     : profile_folder_read_jar(&task->target, err);
    if (!jar)
        return false;
    apply_tokens(task, jar);
    if (!task->offered && !json_object_size(task->kept))
        return true;
    json_auto_t *made = profile_folder_commit_jar(&task->target, jar, task->note, err);
    *version = json_int_or(made, "version", 0);
    return made != NULL;
}

static bool has_identity(const struct renewals *renewals) {
    return !renewals->use->is_deleted &&
           identities_find(renewals->profiles->identities, renewals->use->folder.identity);
}

static bool check_task(void *user, struct profile_use *writer, struct error *err) {
    struct task *task = user;
    const struct profile_folder *target = &task->target;
    if (!has_identity(task->renewals))
        return profile_refuse_deleted(target, err);
    if (!writer)
        return audit_write(task->renewals->profiles->audit, NULL, "profile.change",
                           json_pack("{ss ss sO}", "identity", target->identity, "context",
                                     target->context, "reason", json_at(task->note, "reason")),
                           err);
    /* The writer would save the old token over the new one, so the new one waits for its end. */
    for (size_t i = 0; i < task->tokens.count; i++) {
        const struct token *token = &task->tokens.list[i];
        tokens_add(&writer->renewals->queued, token->before, token->after, token->session);
    }
    task->is_needless = !task->offered;
    return profile_refuse_held(target, &writer->session, err);
}

static json_t *log_fields(const struct profile_use *use, const char *event) {
    return json_pack("{ss ss ss}", "event", event, "session", use->session.session, "identity",
                     use->folder.identity);
}

static void report(const struct task *task, int64_t version, const struct error *failure) {
    const struct renewals *renewals = task->renewals;
    const struct profile_use *use = renewals->use;
    if (failure)
        log_event("error", log_fields(use, "profile.failure"),
                  "session %s: the cookies that a site replaced were not stored: %s",
                  use->session.session, failure->message);
    else if (task->offered)
        log_event("warning", log_fields(use, "profile.offered"),
                  "session %s only read its profile, but a site replaced a stored login in it; if "
                  "later sessions are logged out, run `vitrine profile adopt %s --context %s`",
                  use->session.session, use->folder.identity, use->folder.context);
    else
        json_object_update(renewals->kept, task->kept);
    renewals->events->on_saved(renewals->user, task->reason, version,
                               failure ? failure->message : NULL);
}

static void store_queued(struct renewals *renewals);

static void on_task_done(void *user, int64_t version, const struct error *failure) {
    AUTO_FREE struct task *task = user;
    struct renewals *renewals = task->renewals;
    if (version && failure && failure->kind == ERR_UNAVAILABLE)
        failure = NULL; /* a version that waits for the bucket is safe on the disk */
    if (version || (failure && !task->is_needless && has_identity(renewals)))
        report(task, version, failure);
    tokens_clear(&task->tokens);
    json_decref(task->offered);
    json_decref(task->note);
    json_decref(task->kept);
    renewals->use->is_renewing = false;
    store_queued(renewals);
    profile_table_changed(&renewals->profiles->table, renewals->use);
    if (!renewals->use->is_renewing)
        renewals->events->on_idle(renewals->user);
}

/* Takes `tokens` or `offered`. */
static void start_task(struct renewals *renewals, struct tokens tokens, json_t *offered) {
    static const struct profile_edit_steps steps = {check_task, store_cookies, on_task_done};
    struct profile_use *use = renewals->use;
    enum save_reason reason = offered ? SAVE_OFFER : SAVE_RENEWAL;
    const char *session = offered ? use->session.session : tokens.list[0].session;
    struct task *task = memory_new(sizeof *task);
    *task = (struct task){.renewals = renewals,
                          .target = offered ? profile_offers_of(&use->folder) : use->folder,
                          .reason = reason,
                          .tokens = tokens,
                          .offered = offered,
                          .note = saves_version_note(reason, session),
                          .kept = json_object()};
    use->is_renewing = true;
    /* A context that was deleted while the session read it must leave no offers behind. */
    profile_edit_start(renewals->profiles,
                       &(struct profile_edit){.folder = task->target,
                                              .access = {.writes = true, .pins = true},
                                              .origin = offered ? use->folder.context : NULL,
                                              .steps = &steps,
                                              .user = task});
}

static void store_queued(struct renewals *renewals) {
    struct tokens tokens = renewals->queued;
    if (!tokens.count || renewals->use->is_renewing || !has_identity(renewals))
        return;
    renewals->queued = (struct tokens){0};
    start_task(renewals, tokens, NULL);
}

/* A host is not trusted, so each cookie is read as an imported one would be. */
void renewals_receive(struct renewals *renewals, const json_t *message) {
    json_t *replaced = renewals->replaced, *given;
    size_t index;
    renewals->use->expects_token |= json_bool_or(message, "expected", false);
    json_array_foreach (json_object_get(message, "cookies"), index, given) {
        struct error ignored;
        json_auto_t *before = cookie_normalise(json_object_get(given, "before"), &ignored);
        json_auto_t *after = cookie_normalise(json_object_get(given, "after"), &ignored);
        if (!before || !after)
            continue;
        AUTO_FREE char *identity = cookie_identity(after);
        if (json_object_size(replaced) < LIST_LIMIT || json_object_get(replaced, identity))
            json_object_set(replaced, identity, after);
        if (cookie_continues_series(before, after) &&
            !cookie_has_expired(after, clock_wall_ms() / 1000))
            tokens_add(&renewals->queued, before, after, renewals->use->session.session);
    }
    store_queued(renewals);
}

/* A site whose latest token was kept gives later sessions its other cookies anew, so those are not
 * offered. */
static json_t *cookies_to_offer(const struct renewals *renewals) {
    json_auto_t *renewed_sites = json_object();
    json_t *list = json_array(), *cookie;
    const char *identity;
    json_object_foreach (renewals->kept, identity, cookie)
        if (json_equal(cookie, json_object_get(renewals->replaced, identity)))
            json_object_set_new(renewed_sites, cookie_site(cookie), json_true());
    json_object_foreach (renewals->replaced, identity, cookie) {
        bool is_kept = json_equal(cookie, json_object_get(renewals->kept, identity));
        bool comes_anew =
            json_object_get(renewed_sites, cookie_site(cookie)) && !cookie_series_length(cookie);
        if (!is_kept && !comes_anew)
            json_array_append_new(list, json_deep_copy(cookie));
    }
    return list;
}

void renewals_finish(struct renewals *renewals) {
    json_auto_t *offered = cookies_to_offer(renewals);
    renewals->use->expects_token = false;
    if (json_array_size(offered) && has_identity(renewals))
        start_task(renewals, (struct tokens){0}, take_json(&offered));
    else
        store_queued(renewals);
    profile_table_changed(&renewals->profiles->table, renewals->use);
}

struct renewals *renewals_new(struct profiles *profiles, struct profile_use *use,
                              const struct renewals_events *events, void *user) {
    struct renewals *renewals = memory_new(sizeof *renewals);
    *renewals = (struct renewals){profiles,         use,         json_object(), json_object(),
                                  .events = events, .user = user};
    return renewals;
}

void renewals_free(struct renewals *renewals) {
    tokens_clear(&renewals->queued);
    json_decref(renewals->replaced);
    json_decref(renewals->kept);
    free(renewals);
}
