#include "orchestrator/server/profiles/profile_admin.h"

#include "base/clock.h"
#include "base/memory.h"
#include "identity/cookies/cookie.h"
#include "identity/cookies/cookie_file.h"
#include "orchestrator/server/profiles/profile_edit.h"
#include "orchestrator/server/profiles/profiles_private.h"

struct task {
    struct principal *asker;
    struct profile_folder folder;
    const char *reason; /* of the version that it makes; NULL if it only reads */
    /* Runs on another thread, and gives the result. */
    json_t *(*run)(const struct task *task, struct error *err);
    enum cookie_format format;
    struct span file;
    int64_t version; /* to roll back to */
    result_fn *on_result;
    void *user;

    const struct policy *policy;
    json_t *note, *result;
};

static json_t *export_cookies(const struct task *task, struct error *err) {
    json_auto_t *jar = profile_folder_read_jar(&task->folder, err);
    if (!jar)
        return NULL;
    json_auto_t *cookies = cookie_list_storable(
        json_at(jar, "cookies"), &task->policy->cookies.keep, clock_wall_ms() / 1000);
    if (task->format == COOKIES_PLAYWRIGHT)
        return json_pack("{so sO}", "cookies", cookie_list_for_playwright(cookies), "origins",
                         json_at(jar, "origins"));
    if (task->format == COOKIES_NETSCAPE) {
        AUTO_FREE char *text = cookie_list_for_netscape(cookies);
        return json_string(text);
    }
    for (size_t i = 0; i < json_array_size(cookies); i++)
        json_object_del(json_array_get(cookies, i), "value");
    return json_incref(cookies);
}

static char *database_key(const json_t *origin, const json_t *database) {
    return memory_format("%s %s", json_text_at(origin, "origin"), json_text_at(database, "name"));
}

/* A browser is given the origins in order, so the newer entry wins anyway. But an older database
 * that the browser refuses has to go, or no import could mend the profile. */
static void add_origins(json_t *origins, json_t *added) {
    json_auto_t *renewed = json_object();
    size_t index, inner;
    json_t *origin, *database;
    json_array_foreach (added, index, origin) {
        json_array_foreach (json_at(origin, "indexedDB"), inner, database) {
            AUTO_FREE char *key = database_key(origin, database);
            json_object_set_new(renewed, key, json_true());
        }
    }
    json_array_foreach (origins, index, origin) {
        json_t *databases = json_at(origin, "indexedDB");
        for (inner = json_array_size(databases); inner-- > 0;) {
            AUTO_FREE char *key = database_key(origin, json_array_get(databases, inner));
            if (json_object_get(renewed, key))
                json_array_remove(databases, inner);
        }
    }
    json_array_extend(origins, added);
}

static json_t *import_cookies(const struct task *task, struct error *err) {
    const struct text_list *keep = &task->policy->cookies.keep;
    int64_t now = clock_wall_ms() / 1000;
    json_auto_t *file = cookie_file_read(task->file, keep, now, err);
    json_auto_t *jar = file ? profile_folder_read_jar(&task->folder, err) : NULL;
    if (!jar)
        return NULL;
    json_put(jar, "cookies", cookie_list_storable(json_at(jar, "cookies"), keep, now));
    cookie_list_merge(json_at(jar, "cookies"), json_at(file, "cookies"));
    add_origins(json_at(jar, "origins"), json_at(file, "origins"));
    if (json_array_size(json_at(jar, "cookies")) > COOKIE_JAR_LIMIT) {
        error_set(err, ERR_TOO_LARGE,
                  "the jar would hold more than %d cookies; narrow cookies.keep", COOKIE_JAR_LIMIT);
        return NULL;
    }
    json_auto_t *made = profile_folder_commit_jar(&task->folder, jar, task->note, err);
    if (!made)
        return NULL;
    return json_pack("{sI sI sO sO}", "imported",
                     (json_int_t)json_array_size(json_at(file, "cookies")), "origins",
                     (json_int_t)json_array_size(json_at(file, "origins")), "skipped",
                     json_at(file, "skipped"), "version", json_at(made, "version"));
}

static json_t *roll_back(const struct task *task, struct error *err) {
    json_put(task->note, "from", json_integer(task->version));
    return profile_folder_roll_back(&task->folder, task->version, task->note, err);
}

/* The key may have been revoked, or a session may have begun, while the task waited. */
static bool check_task(void *user, struct profile_use *writer, struct error *err) {
    const struct task *task = user;
    if (writer)
        return profile_refuse_held(&task->folder, &writer->session, err);
    return principal_check(task->asker, ROLE_ADMIN, task->folder.identity, err);
}

static bool run_task(void *user, int64_t *version, struct error *err) {
    struct task *task = user;
    task->result = task->run(task, err);
    *version = json_int_or(task->result, "version", 0);
    return task->result != NULL;
}

static void on_task_done(void *user, int64_t version, const struct error *failure) {
    (void)version;
    AUTO_FREE struct task *task = user;
    task->on_result(task->user, failure ? NULL : task->result, failure);
    principal_unref(task->asker);
    policy_unref(task->policy);
    json_decref(task->note);
    json_decref(task->result);
}

static bool check_no_writer(const struct profiles *profiles, const struct profile_folder *folder,
                            struct error *err) {
    const struct profile_use *writer = profile_table_writer(&profiles->table, folder);
    if (!writer)
        return true;
    if (!writer->session.is_closing)
        return profile_refuse_held(folder, &writer->session, err);
    return error_set(err, ERR_CONFLICT,
                     "the session %s is saving this profile; try again in a moment",
                     writer->session.session);
}

/* A list without values gives no login away, so it needs no audit entry. */
static bool write_audit_entry(struct profiles *profiles, const struct task *task,
                              struct error *err) {
    if (!task->reason && task->format == COOKIES_LIST)
        return true;
    return audit_write(profiles->audit, task->asker->name,
                       task->reason ? "profile.change" : "cookies.export",
                       json_pack("{ss ss ss*}", "identity", task->folder.identity, "context",
                                 task->folder.context, "reason", task->reason),
                       err);
}

static const struct identity *find_identity(const struct profiles *profiles,
                                            const struct principal *asker, unsigned roles,
                                            struct profile_name name, struct error *err) {
    if (!principal_check(asker, roles, name.identity, err))
        return NULL;
    json_auto_t *context = json_string(name.context); /* it becomes part of a path */
    if (!schema_check_name(context, err)) {
        error_prefix(err, "context");
        return NULL;
    }
    return identities_require(profiles->identities, name.identity, err);
}

static void start_task(struct profiles *profiles, struct profile_name name, struct task wanted) {
    static const struct profile_edit_steps steps = {check_task, run_task, on_task_done};
    struct error err;
    bool writes = wanted.reason != NULL;
    wanted.folder = profile_store_folder(profiles->store, name.identity, name.context);
    const struct identity *identity = find_identity(profiles, wanted.asker, ROLE_ADMIN, name, &err);
    if (!identity || (writes && !check_no_writer(profiles, &wanted.folder, &err)) ||
        !write_audit_entry(profiles, &wanted, &err)) {
        callback_result(profiles->loop, wanted.on_result, wanted.user, NULL, &err);
        return;
    }
    struct task *task = memory_new(sizeof *task);
    *task = wanted;
    principal_ref(task->asker);
    task->policy = policy_ref(identity->policy);
    task->note = json_pack("{ss* ss}", "reason", task->reason, "key", task->asker->name);
    struct profile_access access = {writes, .pins = true, .version = task->version};
    profile_edit_start(profiles,
                       &(struct profile_edit){task->folder, access, .steps = &steps, .user = task});
}

void profile_admin_export(struct profiles *profiles, struct principal *asker,
                          struct profile_name name, enum cookie_format format, result_fn *on_result,
                          void *user) {
    start_task(profiles, name,
               (struct task){asker, .run = export_cookies, .format = format, .on_result = on_result,
                             .user = user});
}

void profile_admin_import(struct profiles *profiles, struct principal *asker,
                          struct profile_name name, struct span file, result_fn *on_result,
                          void *user) {
    start_task(profiles, name,
               (struct task){asker, .reason = "import", .run = import_cookies, .file = file,
                             .on_result = on_result, .user = user});
}

void profile_admin_roll_back(struct profiles *profiles, struct principal *asker,
                             struct profile_name name, int64_t version, result_fn *on_result,
                             void *user) {
    struct error err;
    if (version < 1) { /* the store gives 0 and -1 meanings of their own */
        error_set(&err, ERR_INVALID, "version: must be 1 or more");
        callback_result(profiles->loop, on_result, user, NULL, &err);
        return;
    }
    start_task(profiles, name,
               (struct task){asker, .reason = "rollback", .run = roll_back, .version = version,
                             .on_result = on_result, .user = user});
}

void profile_admin_list(struct profiles *profiles, struct principal *asker,
                        struct profile_name name, result_fn *on_result, void *user) {
    struct profile_store *store = profiles->store;
    struct profile_folder folder = profile_store_folder(store, name.identity, name.context);
    struct error err;
    if (find_identity(profiles, asker, STAFF, name, &err))
        store->ops->list(store, &folder, on_result, user);
    else
        callback_result(profiles->loop, on_result, user, NULL, &err);
}

bool profile_admin_is_being_saved(const struct profiles *profiles, struct profile_name name) {
    struct profile_folder folder =
        profile_store_folder(profiles->store, name.identity, name.context);
    const struct profile_use *writer = profile_table_writer(&profiles->table, &folder);
    return writer && writer->session.is_closing;
}
