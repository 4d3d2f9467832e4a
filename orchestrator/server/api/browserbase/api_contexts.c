#include "orchestrator/server/api/browserbase/api_contexts.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/fleet/profiles/contexts.h"
#include "orchestrator/fleet/profiles/leases.h"
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/api/browserbase/projects.h"
#include "orchestrator/server/sessions/profiles.h"
#include "profiles/context.h"

struct task {
    struct request *request;
    struct server *server;
    struct profile_folder store;
    struct profile_place offers; /* in a fleet, for a deletion */
    json_t *identities;          /* in which to look for it */
    json_t *generations;         /* theirs, in a fleet */
    json_t *note;
    struct claim *claim; /* in a fleet, for a deletion */
    struct timer *retry;
    int64_t asked_steady_ms;
    void (*on_found)(struct task *task);
};

static struct task *task_new(struct server *server, struct request *request) {
    struct task *task = memory_new(sizeof *task);
    *task = (struct task){request, server, .asked_steady_ms = clock_steady_ms()};
    return task;
}

/* Takes `body`, which is the answer unless there is a `failure`. */
static void finish(struct task *task, int status, json_t *body, const struct error *failure) {
    if (failure)
        http_reply_error(task->request, failure);
    else
        http_reply_json(task->request, status, json_incref(body));
    json_decref(body);
    timer_free(task->retry);
    leases_drop(task->claim);
    json_decref(task->identities);
    json_decref(task->generations);
    json_decref(task->note);
    free(task);
}

static json_t *describe(const struct task *task) {
    return json_pack("{ss ss sO* sO* sO*}", "id", task->store.context, "projectId",
                     task->store.identity, "name", json_at(task->note, "name"), "createdAt",
                     json_at(task->note, "createdAt"), "updatedAt",
                     json_at(task->note, "updatedAt"));
}

/* The SDK's types require the terms for uploading a profile, which no server takes any more. */
static json_t *describe_with_upload(const struct task *task) {
    json_t *shown = describe(task);
    json_object_update_new(shown, json_pack("{ss ss ss si}", "uploadUrl", "", "publicKey", "",
                                            "cipherAlgorithm", "", "initializationVectorSize", 0));
    return shown;
}

static bool put_on_record(struct request *request, const struct profile_folder *store,
                          const char *type, struct error *err) {
    return audit_write(request->owner, key_name(request->key), type,
                       json_pack("{ss ss}", "identity", store->identity, "context", store->context),
                       err);
}

static void run(struct task *task, bool (*work)(void *user, struct error *err),
                void (*done)(void *user, const struct error *failure)) {
    const struct fleet *fleet = task->server->fleet;
    if (!fleet) {
        serial_run(task->server->profile_work, work, done, task);
        return;
    }
    task->generations = json_array();
    for (size_t i = 0; i < json_array_size(task->identities); i++) {
        TEXT_SET(task->store.identity, json_string_value(json_array_get(task->identities, i)));
        json_array_append_new(task->generations,
                              json_integer(leases_place(fleet->leases, &task->store).generation));
    }
    leases_run(fleet->leases, work, done, task);
}

static struct profile_place place_of(const struct task *task, size_t index) {
    return (struct profile_place){task->server->fleet, task->store,
                                  json_integer_value(json_array_get(task->generations, index))};
}

static bool create(void *user, struct error *err) {
    struct task *task = user;
    struct profile_place place = place_of(task, 0);
    return place.fleet
               ? contexts_create(&place, leases_purges(place.fleet->leases), task->note, err)
               : context_create(&task->store, task->note, err);
}

static void created(void *user, const struct error *failure) {
    finish(user, 201, describe_with_upload(user), failure);
}

static bool trim_name(json_t *value, struct error *err) {
    struct span name = span_trim(json_span(value));
    return name.len ? json_string_setn(value, name.data, name.len) == 0
                    : error_set(err, ERR_INVALID, "is empty; give a name, or leave it out");
}

bool api_context_create(struct server *server, struct request *request, struct error *err) {
    static const struct schema fields[] = {
        {.key = "name", .type = SCHEMA_TEXT, .max = 256, .check = trim_name},
        {.key = "projectId", .type = SCHEMA_TEXT},
        {0},
    };
    json_auto_t *body = http_read_json(request, fields, err);
    const char *identity =
        body ? projects_identity(server, request->key, json_text_at(body, "projectId"), err) : NULL;
    if (!identity)
        return false;
    struct profile_folder store = profiles_store(server, identity, "");
    context_generate_id(&store);
    if (!put_on_record(request, &store, "context.create", err))
        return false;
    struct task *task = task_new(server, request);
    task->store = store;
    task->note =
        json_pack("{ss* ss}", "name", json_text_at(body, "name"), "key", key_name(request->key));
    task->identities = json_pack("[s]", identity);
    run(task, create, created);
    return true;
}

static bool look(void *user, struct error *err) {
    struct task *task = user;
    for (size_t i = 0; i < json_array_size(task->identities); i++) {
        TEXT_SET(task->store.identity, json_string_value(json_array_get(task->identities, i)));
        struct profile_place place = place_of(task, i);
        task->note =
            place.fleet ? contexts_describe(&place, err) : context_describe(&task->store, err);
        if (task->note || err->kind != ERR_NOT_FOUND)
            return task->note != NULL;
    }
    return error_set(err, ERR_NOT_FOUND,
                     "this key has no context \"%.80s\"; POST /v1/contexts makes one",
                     task->request->params[0]);
}

static void looked(void *user, const struct error *failure) {
    struct task *task = user;
    if (failure)
        finish(task, 0, NULL, failure);
    else
        task->on_found(task);
}

/* A generated id is unique. A chosen one, such as "default", is the key's own identity's. */
static bool find(struct server *server, struct request *request, void (*on_found)(struct task *),
                 struct error *err) {
    const char *id = request->params[0];
    const char *own = projects_identity(server, request->key, NULL, err);
    struct task *task = task_new(server, request);
    task->store = profiles_store(server, "", id);
    task->on_found = on_found;
    if (context_is_generated(id))
        task->identities = projects_of_key(server, request->key);
    else if (own && text_is_name(id))
        task->identities = json_pack("[s]", own);
    run(task, look, looked);
    return true;
}

static void show(struct task *task) {
    finish(task, 200, describe(task), NULL);
}

bool api_context_get(struct server *server, struct request *request, struct error *err) {
    return find(server, request, show, err);
}

static void show_upload(struct task *task) {
    finish(task, 200, describe_with_upload(task), NULL);
}

bool api_context_update(struct server *server, struct request *request, struct error *err) {
    json_auto_t *body = http_read_json(request, NULL, err);
    if (body && (!json_is_object(body) || json_object_size(body)))
        return error_set(err, ERR_INVALID,
                         "a context has nothing to set, so send no body; a session with persist: "
                         "true, or `vitrine cookies import`, changes what it holds");
    return body && find(server, request, show_upload, err);
}

static struct profile_folder offers_of(const struct profile_folder *store) {
    struct profile_folder offers = *store;
    TEXT_SET(offers.context, profile_folder_offer_context(store->context).text);
    return offers;
}

/* What readers offered for the context is cookies of the same login. */
static bool remove_files(void *user, struct error *err) {
    const struct profile_folder *store = &((struct task *)user)->store;
    struct profile_folder offers = offers_of(store);
    return context_remove(&offers, err) && context_remove(store, err);
}

static void removed(void *user, const struct error *failure) {
    struct task *task = user;
    if (!task->server->fleet)
        profiles_edited(task->server);
    finish(task, 200, json_pack("{ss sb}", "id", task->store.context, "deleted", true), failure);
}

static void offers_erased(void *user, const struct error *failure) {
    struct task *task = user;
    struct error err;
    if (failure)
        error_set(&err, failure->kind, "the context is deleted, but not %s; delete that too: %s",
                  task->offers.store.context, failure->message);
    removed(task, failure && failure->kind != ERR_NOT_FOUND ? &err : NULL);
}

static void offers_claimed(void *user, const struct error *failure) {
    struct task *task = user;
    if (failure) {
        offers_erased(task, failure);
        return;
    }
    leases_erase(task->claim, offers_erased, task);
    task->claim = NULL;
}

/* A lease without a version is that of a reader which is making the first. */
static bool find_offers(void *user, struct error *err) {
    const struct profile_place *offers = &((struct task *)user)->offers;
    AUTO_DOCUMENT struct signed_document head = {0};
    return head_read(offers, &head, err) &&
           (head_has_context(head.content) || json_at(head.content, "lease") ||
            context_not_found(&offers->store, err));
}

static void offers_found(void *user, const struct error *failure) {
    struct task *task = user;
    if (failure)
        offers_erased(task, failure);
    else
        task->claim =
            leases_claim(task->server->fleet->leases, &task->offers.store,
                         (struct profile_wish){true, true, HEAD_NO_FILES}, offers_claimed, task);
}

/* In a fleet the offers go second, since from now on no reader adds to them. */
static void erased(void *user, const struct error *failure) {
    struct task *task = user;
    struct profile_folder offers = offers_of(&task->store);
    task->offers = leases_place(task->server->fleet->leases, &offers);
    if (failure)
        removed(task, failure);
    else
        leases_run(task->server->fleet->leases, find_offers, offers_found, task);
}

static void remove_once_free(void *user);

static void claimed(void *user, const struct error *failure) {
    if (failure)
        finish(user, 0, NULL, failure);
    else
        remove_once_free(user);
}

static void remove_once_free(void *user) {
    struct task *task = user;
    struct error err;
    const struct live *holder =
        profiles_holder(task->server, task->store.identity, task->store.context)
            ?: profiles_holder(task->server, task->store.identity, offers_of(&task->store).context);
    if (profiles_worth_waiting(holder, true, task->asked_steady_ms)) {
        leases_drop(task->claim);
        task->claim = NULL;
        timer_start(task->retry, PROFILES_POLL_MS);
        return;
    }
    if (!holder && task->server->fleet && !task->claim) {
        task->claim = leases_claim(task->server->fleet->leases, &task->store,
                                   (struct profile_wish){true, true, HEAD_NO_FILES}, claimed, task);
        return;
    }
    if (holder)
        error_set(&err, ERR_CONFLICT, "the session %s is writing this context; end it first",
                  holder->host->id);
    if (holder || !put_on_record(task->request, &task->store, "context.delete", &err)) {
        finish(task, 0, NULL, &err);
        return;
    }
    if (task->claim) {
        leases_erase(task->claim, erased, task);
        task->claim = NULL;
        return;
    }
    task->server->profile_edits++;
    serial_run(task->server->profile_work, remove_files, removed, task);
}

/* Another's context may hold a login that a person made. */
static void remove_own(struct task *task) {
    const json_t *key = task->request->key;
    if (key_role(key) != ROLE_ADMIN &&
        !text_equals(json_text_at(task->note, "key"), key_name(key))) {
        finish(task, 0, NULL,
               &(struct error){ERR_DENIED, "this key did not create the context; delete it with "
                                           "the key that did, or an admin's"});
        return;
    }
    task->retry = timer_new(task->server->loop, remove_once_free, task);
    remove_once_free(task);
}

bool api_context_delete(struct server *server, struct request *request, struct error *err) {
    return find(server, request, remove_own, err);
}
