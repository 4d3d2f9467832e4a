#include "orchestrator/store/local/local_config.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/store/local/config_rows.h"
#include "orchestrator/store/local/extension_index.h"
#include "orchestrator/store/package_folder.h"

#include <sys/queue.h>
#include <sys/stat.h>

/* An edit is checked against the config in force and then waits for the disk, so no other may come
 * in between. Each waiting edit has a request open, which bounds the queue. */
struct edit {
    TAILQ_ENTRY(edit) link;
    struct local_config *config;
    config_edit_fn *run;
    struct config_change *change;
    struct config_request request;
    int package_fd;   /* or -1 */
    json_t *excerpt;  /* of the config, with the change made */
    json_t *lists;    /* the index of extensions as it is to be, if that changes */
    bool is_in_doubt; /* which index is on the disk */
};

struct local_config {
    struct config_store store;
    uv_loop_t *loop;
    struct catalog *catalog;
    struct serial *disk_work;
    const struct data_folder *data;
    json_t *content;
    json_t *lists;     /* the index of extensions; never changed in place, as a thread reads it */
    json_t *deletions; /* the unfinished ones: by identity, the key that deleted it */
    TAILQ_HEAD(, edit) waiting;
    bool is_editing;
};

struct deletion {
    struct local_config *config;
    char identity[TEXT_NAME_SIZE];
};

static void begin_next_edit(struct local_config *config);

static void on_deletion_finished(void *user, const struct error *failure) {
    AUTO_FREE struct deletion *deletion = user;
    if (failure)
        log_error("the deleted identity %s: %s", deletion->identity, failure->message);
    json_object_del(deletion->config->deletions, deletion->identity);
    begin_next_edit(deletion->config);
}

static void on_profiles_removed(void *user, const struct error *failure) {
    (void)failure;
    struct deletion *deletion = user;
    config_rows_finish_deletion(deletion->config->catalog, deletion->identity, on_deletion_finished,
                                deletion);
}

static bool do_nothing(void *user, struct error *err) {
    (void)user;
    (void)err;
    return true;
}

/* The subscribers queue the removal of the profiles, so an empty job behind it tells when that is
 * over. Until then the catalog has the deletion marked, and a start after a crash repeats this. */
static void finish_deletion(struct local_config *config, const char *identity, const char *by) {
    struct deletion *deletion = memory_new(sizeof *deletion);
    deletion->config = config;
    TEXT_SET(deletion->identity, identity);
    SUBSCRIBERS_EMIT(&config->store.subscribers, config_events, on_identity_deleted, identity, by);
    serial_run(config->disk_work, do_nothing, on_profiles_removed, deletion);
}

static void on_edit_ended(void *user, const struct error *failure) {
    AUTO_FREE struct edit *edit = user;
    edit->request.on_done(edit->request.user, failure);
    config_change_free(edit->change);
    json_decref(edit->excerpt);
    json_decref(edit->lists);
    edit->config->is_editing = false;
    begin_next_edit(edit->config);
}

static void set_or_remove(json_t *object, const char *key, json_t *value) {
    if (value)
        json_object_set(object, key, value);
    else
        json_object_del(object, key);
}

static void put_key_in_force(const struct edit *edit) {
    struct local_config *config = edit->config;
    const struct subscribers *subscribers = &config->store.subscribers;
    const char *name = edit->change->key;
    set_or_remove(json_at(config->content, "keys"), name, config_key(edit->excerpt, name));
    set_or_remove(json_at(config->content, "signOuts"), name,
                  config_sign_outs(edit->excerpt, name));
    if (config_key(config->content, name))
        SUBSCRIBERS_EMIT(subscribers, config_events, on_key_changed, name);
    if (edit->run == config_revoke_key)
        SUBSCRIBERS_EMIT(subscribers, config_events, on_key_revoked, name, edit->change->by);
}

static void put_identity_in_force(const struct edit *edit) {
    struct local_config *config = edit->config;
    const char *name = edit->change->identity;
    json_t *identity = config_identity(edit->excerpt, name);
    set_or_remove(json_at(config->content, "identities"), name, identity);
    SUBSCRIBERS_EMIT(&config->store.subscribers, config_events, on_identity_changed, name);
    if (identity)
        return;
    json_object_set_new(config->deletions, name, json_string(edit->change->by));
    finish_deletion(config, name, edit->change->by);
}

static bool write_rows(void *user, struct catalog *catalog, struct error *err) {
    const struct edit *edit = user;
    /* A revocation or a sign-out must be stored even when the disk is full. */
    data_folder_draw(edit->config->data, DATA_SMALL_WRITE_BYTES);
    return config_rows_store(catalog, edit->excerpt, edit->change, err);
}

static void on_rows_written(void *user, const struct error *failure) {
    const struct edit *edit = user;
    if (!failure && edit->change->key)
        put_key_in_force(edit);
    else if (!failure)
        put_identity_in_force(edit);
    on_edit_ended(user, failure);
}

static bool keep_package(const struct edit *edit, struct error *err) {
    if (fsync(edit->package_fd) < 0)
        return error_set(err, ERR_SYSTEM, "cannot write a package: %m");
    return package_folder_keep(edit->config->data->extensions_fd, edit->package_fd,
                               json_text_or(edit->change->value, "sha256", ""), err);
}

static bool write_index(void *user, struct error *err) {
    struct edit *edit = user;
    const struct local_config *config = edit->config;
    if (edit->package_fd >= 0 && !keep_package(edit, err))
        return false;
    return extension_index_write(config->data->extensions_fd, edit->lists, config->lists,
                                 &edit->is_in_doubt, err);
}

static void put_index_in_force(struct edit *edit) {
    struct local_config *config = edit->config;
    const char *name = edit->change->identity;
    json_decref(config->lists);
    config->lists = take_json(&edit->lists);
    set_or_remove(config_identity(config->content, name), "extensions",
                  json_object_get(config->lists, name));
    SUBSCRIBERS_EMIT(&config->store.subscribers, config_events, on_identity_changed, name);
}

static void on_index_written(void *user, const struct error *failure) {
    struct edit *edit = user;
    struct local_config *config = edit->config;
    if (failure)
        log_error("the list of extensions: %s", failure->message);
    else
        put_index_in_force(edit);
    if (!edit->is_in_doubt)
        extension_index_sweep(config->data->extensions_fd, config->lists);
    if (!failure && edit->run == config_delete_identity)
        catalog_transact(config->catalog, write_rows, on_rows_written, edit);
    else
        on_edit_ended(edit, failure);
}

/* A deleted identity's extensions go before its row, so that no failure leaves them to the next
 * identity of that name. */
static void store_edit(struct edit *edit) {
    struct local_config *config = edit->config;
    const char *name = edit->change->identity;
    json_t *before = json_object_get(config->lists, name);
    json_t *after = json_at(config_identity(edit->excerpt, name), "extensions");
    if (edit->package_fd < 0 && (before == after || json_equal(before, after))) {
        catalog_transact(config->catalog, write_rows, on_rows_written, edit);
        return;
    }
    edit->lists = json_copy(config->lists);
    set_or_remove(edit->lists, name, after);
    job_run(config->loop, write_index, on_index_written, edit);
}

static bool check_edit(struct edit *edit, struct error *err) {
    edit->excerpt = config_excerpt(edit->config->content, edit->change);
    if (!config_edit(edit->excerpt, edit->run, edit->change, err))
        return false;
    return !edit->request.on_checked || edit->request.on_checked(edit->request.user, err);
}

/* An edit of an identity waits while the last one of that name is being removed. Others pass it. */
static void begin_next_edit(struct local_config *config) {
    struct edit *edit;
    struct error err;
    if (config->is_editing)
        return;
    TAILQ_FOREACH (edit, &config->waiting, link)
        if (!json_object_get(config->deletions, edit->change->identity))
            break;
    if (!edit)
        return;
    TAILQ_REMOVE(&config->waiting, edit, link);
    config->is_editing = true;
    if (check_edit(edit, &err))
        store_edit(edit);
    else
        callback_done(config->loop, on_edit_ended, edit, &err);
}

static void queue_edit(struct config_store *store, config_edit_fn *run, int package_fd,
                       const struct config_change *change, const struct config_request *request) {
    struct edit *edit = memory_new(sizeof *edit);
    *edit = (struct edit){.config = (struct local_config *)store,
                          .run = run,
                          .change = config_change_copy(change),
                          .request = *request,
                          .package_fd = package_fd};
    TAILQ_INSERT_TAIL(&edit->config->waiting, edit, link);
    begin_next_edit(edit->config);
}

static void edit_config(struct config_store *store, config_edit_fn *run,
                        const struct config_change *change, const struct config_request *request) {
    queue_edit(store, run, -1, change, request);
}

static void put_package(struct config_store *store, int fd, const struct config_change *change,
                        const struct config_request *request) {
    queue_edit(store, config_install_extension, fd, change, request);
}

static int open_package(const struct config_store *store, const char *name, const char *sha256,
                        struct error *err) {
    const struct local_config *config = (const struct local_config *)store;
    return package_folder_open(config->data->extensions_fd, name, sha256, err);
}

static void resume_deletions(void *user, const struct error *failure) {
    (void)failure;
    struct local_config *config = user;
    const char *identity;
    json_t *by;
    json_object_foreach (config->deletions, identity, by)
        finish_deletion(config, identity, json_string_value(by));
}

static bool start(struct config_store *store, struct error *err) {
    (void)err;
    struct local_config *config = (struct local_config *)store;
    callback_done(config->loop, resume_deletions, config, NULL);
    return true;
}

/* Only this server changes its config, so it is never behind, and it has every package. */

static bool check_package(const struct config_store *store, const char *name, const char *sha256,
                          struct error *err) {
    (void)store, (void)name, (void)sha256, (void)err;
    return true;
}

static bool may_be_behind(const struct config_store *store) {
    (void)store;
    return false;
}

static bool refresh(struct config_store *store, done_fn *on_fresh, void *user) {
    (void)store, (void)on_fresh, (void)user;
    return false;
}

static bool always_passes(const struct config_store *store, struct error *err) {
    (void)store, (void)err;
    return true;
}

static const struct config_store_ops ops = {
    .start = start,
    .edit = edit_config,
    .put_package = put_package,
    .check_package = check_package,
    .open_package = open_package,
    .may_be_behind = may_be_behind,
    .refresh = refresh,
    .check_fresh = always_passes,
    .check_may_rotate = always_passes,
};

/* The lists of identities that do not exist are dropped. */
static json_t *load_extensions(int folder_fd, json_t *content, struct error *err) {
    json_t *lists = extension_index_read(folder_fd, err), *list;
    const char *name;
    void *next;
    json_object_foreach_safe (lists, next, name, list) {
        if (json_at(config_identity(content, name), "policy"))
            json_object_set(config_identity(content, name), "extensions", list);
        else
            json_object_del(lists, name);
    }
    return lists;
}

struct config_store *local_config_open(uv_loop_t *loop, const struct data_folder *data,
                                       struct catalog *catalog, struct audit_log *audit,
                                       struct serial *disk_work, struct error *err) {
    if (!config_rows_provide_admin(catalog, data, audit, err))
        return NULL;
    struct stat first_key = {0}; /* The built-in identity dates from it. */
    fstatat(data->fd, DATA_ADMIN_KEY, &first_key, 0);
    json_auto_t *content = config_new(clock_format((int64_t)first_key.st_mtime * 1000).text);
    json_auto_t *deletions = json_object();
    if (!config_rows_load(catalog, content, deletions, err))
        return NULL;
    json_t *lists = load_extensions(data->extensions_fd, content, err);
    if (!lists)
        return NULL;
    struct local_config *config = memory_new(sizeof *config);
    *config = (struct local_config){.store = {.ops = &ops,
                                              .content = content,
                                              .admin_key_advice =
                                                  "delete " DATA_ADMIN_KEY
                                                  " in the data folder and restart the server"},
                                    .loop = loop,
                                    .catalog = catalog,
                                    .disk_work = disk_work,
                                    .data = data,
                                    .content = json_incref(content),
                                    .lists = lists,
                                    .deletions = json_incref(deletions)};
    TAILQ_INIT(&config->waiting);
    return &config->store;
}
