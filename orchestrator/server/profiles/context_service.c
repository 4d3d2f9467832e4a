#include "orchestrator/server/profiles/context_service.h"

#include "base/memory.h"
#include "orchestrator/server/profiles/profile_edit.h"
#include "orchestrator/server/profiles/profiles_private.h"
#include "profiles/context.h"

struct task {
    struct profiles *profiles;
    struct principal *asker;
    struct profile_folder folder;
    char id[81];        /* as it was asked for, and as far as a refusal repeats it */
    json_t *identities; /* the names of those that are still to be searched */
    json_t *stored;     /* the store's description */
    bool deletes;
    result_fn *on_result;
    void *user;
};

static struct task *task_new(struct profiles *profiles, struct principal *asker,
                             result_fn *on_result, void *user) {
    struct task *task = memory_new(sizeof *task);
    *task = (struct task){profiles, principal_ref(asker), .on_result = on_result, .user = user};
    return task;
}

static json_t *describe(const struct task *task) {
    if (task->deletes)
        return json_pack("{ss sb}", "id", task->folder.context, "deleted", true);
    return json_pack("{ss ss sO* sO* sO*}", "id", task->folder.context, "projectId",
                     task->folder.identity, "name", json_at(task->stored, "name"), "createdAt",
                     json_at(task->stored, "createdAt"), "updatedAt",
                     json_at(task->stored, "updatedAt"));
}

static void finish(void *user, const struct error *failure) {
    AUTO_FREE struct task *task = user;
    callback_result(task->profiles->loop, task->on_result, task->user,
                    failure ? NULL : describe(task), failure);
    principal_unref(task->asker);
    json_decref(task->identities);
    json_decref(task->stored);
}

static bool write_audit_entry(const struct task *task, const char *type, struct error *err) {
    return audit_write(
        task->profiles->audit, task->asker->name, type,
        json_pack("{ss ss}", "identity", task->folder.identity, "context", task->folder.context),
        err);
}

static bool begin_creation(struct task *task, const char *project, const char *name,
                           struct error *err) {
    struct profile_store *store = task->profiles->store;
    if (!principal_check(task->asker, DRIVERS, NULL, err))
        return false;
    const char *identity =
        identities_choose_project(task->profiles->identities, task->asker, project, err);
    if (!identity)
        return false;
    task->folder = profile_store_folder(store, identity, "");
    context_generate_id(&task->folder);
    if (!write_audit_entry(task, "context.create", err))
        return false;
    task->stored = json_pack("{ss* ss}", "name", name, "key", task->asker->name);
    store->ops->create(store, &task->folder, task->stored, finish, task);
    return true;
}

void context_service_create(struct profiles *profiles, struct principal *asker, const char *project,
                            const char *name, result_fn *on_result, void *user) {
    struct task *task = task_new(profiles, asker, on_result, user);
    struct error err;
    if (!begin_creation(task, project, name, &err))
        finish(task, &err);
}

/* Another key's context may hold a login that a person made. */
static bool check_may_delete(const struct task *task, struct error *err) {
    if (!principal_check(task->asker, DRIVERS, task->folder.identity, err))
        return false;
    if (task->asker->role == ROLE_ADMIN ||
        text_equals(json_text_at(task->stored, "key"), task->asker->name))
        return true;
    return error_set(err, ERR_DENIED,
                     "this key did not create the context; delete it with the key that did, or an "
                     "admin's");
}

static bool check_deletion(void *user, struct profile_use *writer, struct error *err) {
    if (writer)
        return error_set(err, ERR_CONFLICT, "the session %s is writing this context; end it first",
                         writer->session.session);
    return check_may_delete(user, err) && write_audit_entry(user, "context.delete", err);
}

static void on_deleted(void *user, int64_t version, const struct error *failure) {
    (void)version;
    finish(user, failure);
}

static void begin_deletion(struct task *task) {
    static const struct profile_edit_steps steps = {.check = check_deletion, .on_done = on_deleted};
    struct error err;
    if (check_may_delete(task, &err))
        profile_edit_start(task->profiles, &(struct profile_edit){task->folder, PROFILE_TO_ERASE,
                                                                  .steps = &steps, .user = task});
    else
        finish(task, &err);
}

static void search_next(struct task *task);

static void on_searched(void *user, json_t *stored, const struct error *failure) {
    struct task *task = user;
    task->stored = json_incref(stored);
    if (failure && failure->kind == ERR_NOT_FOUND)
        search_next(task);
    else if (!failure && task->deletes)
        begin_deletion(task);
    else
        finish(task, failure);
}

static void search_next(struct task *task) {
    struct profile_store *store = task->profiles->store;
    const char *identity = json_string_value(json_array_get(task->identities, 0));
    if (!identity) {
        struct error err;
        error_set(&err, ERR_NOT_FOUND,
                  "this key has no context \"%s\"; POST /v1/contexts makes one", task->id);
        finish(task, &err);
        return;
    }
    task->folder = profile_store_folder(store, identity, task->id);
    json_array_remove(task->identities, 0);
    store->ops->describe(store, &task->folder, on_searched, task);
}

static void search(struct task *task, const char *id) {
    struct identities *identities = task->profiles->identities;
    struct error ignored;
    const char *own = identities_choose_project(identities, task->asker, NULL, &ignored);
    TEXT_SET(task->id, id);
    if (context_is_generated(id))
        task->identities = identities_names(identities, task->asker);
    else if (own && text_is_name(id))
        task->identities = json_pack("[s]", own);
    search_next(task);
}

void context_service_find(struct profiles *profiles, struct principal *asker, const char *id,
                          result_fn *on_result, void *user) {
    search(task_new(profiles, asker, on_result, user), id);
}

void context_service_delete(struct profiles *profiles, struct principal *asker, const char *id,
                            result_fn *on_result, void *user) {
    struct task *task = task_new(profiles, asker, on_result, user);
    task->deletes = true;
    search(task, id);
}
