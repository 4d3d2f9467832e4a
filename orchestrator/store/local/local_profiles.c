#include "orchestrator/store/local/local_profiles.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "profiles/context.h"

struct local_profiles {
    struct profile_store store;
    uv_loop_t *loop;
};

static uv_loop_t *loop_of(const struct profile_store *store) {
    return ((const struct local_profiles *)store)->loop;
}

static struct profile_lease *lease_new(struct profile_store *store,
                                       const struct profile_folder *folder,
                                       struct profile_access access) {
    struct profile_lease *lease = memory_new(sizeof *lease);
    *lease = (struct profile_lease){store, *folder, access};
    return lease;
}

/* A deleted context, or another identity's, must not come back to a session as an empty profile. */
static bool check_startable(const struct profile_folder *folder, struct error *err) {
    return !context_is_generated(folder->context) || context_check_exists(folder, err);
}

static struct profile_lease *acquire(struct profile_store *store,
                                     const struct profile_folder *folder,
                                     struct profile_access access, done_fn *on_ready, void *user) {
    struct error err;
    bool is_granted = access.pins || check_startable(folder, &err);
    callback_done(loop_of(store), on_ready, user, is_granted ? NULL : &err);
    return lease_new(store, folder, access);
}

static bool is_current(const struct profile_lease *lease, const struct profile_folder *folder,
                       bool writes) {
    (void)lease;
    (void)writes;
    struct error ignored; /* acquire reports it */
    return check_startable(folder, &ignored);
}

static void release(struct profile_lease *lease) {
    free(lease);
}

static void commit(struct profile_lease *lease, done_fn *on_done, void *user) {
    callback_done(loop_of(lease->store), on_done, user, NULL);
    free(lease);
}

/* The server finds a profile's writer among its running sessions, so nothing is written down, and a
 * crash leaves no stale lock. */
static struct profile_lease *hold(struct profile_store *store, const struct profile_folder *folder,
                                  const struct profile_writer *writer) {
    (void)writer;
    return lease_new(store, folder, (struct profile_access){.writes = true});
}

static void mark_closing(struct profile_lease *held) {
    (void)held;
}

static struct profile_lease *begin_save(struct profile_lease *held, struct error *err) {
    (void)err;
    return lease_new(held->store, &held->folder,
                     (struct profile_access){.writes = true, .pins = true});
}

/* Work on the disk. It has `read` and `on_result`, or else `change` and `on_done`. */
struct job {
    struct profile_folder folder;
    json_t *(*read)(const struct profile_folder *folder, struct error *err);
    bool (*change)(const struct job *job, struct error *err);
    json_t *value; /* what was read, or the description to store */
    result_fn *on_result;
    done_fn *on_done;
    void *user;
};

static bool run_job(void *user, struct error *err) {
    struct job *job = user;
    if (job->change)
        return job->change(job, err);
    job->value = job->read(&job->folder, err);
    return job->value != NULL;
}

static void on_job_done(void *user, const struct error *failure) {
    AUTO_FREE struct job *job = user;
    if (job->on_result)
        job->on_result(job->user, job->value, failure);
    else
        job->on_done(job->user, failure);
    json_decref(job->value);
}

static void start_job(struct profile_store *store, struct job wanted) {
    struct job *job = memory_new(sizeof *job);
    *job = wanted;
    serial_run(store->disk_work, run_job, on_job_done, job);
}

static void list(struct profile_store *store, const struct profile_folder *folder,
                 result_fn *on_result, void *user) {
    start_job(store,
              (struct job){*folder, profile_folder_list, .on_result = on_result, .user = user});
}

static void describe(struct profile_store *store, const struct profile_folder *folder,
                     result_fn *on_result, void *user) {
    start_job(store, (struct job){*folder, context_describe, .on_result = on_result, .user = user});
}

static bool make_context(const struct job *job, struct error *err) {
    return context_create(&job->folder, job->value, err);
}

static void create(struct profile_store *store, const struct profile_folder *folder,
                   const json_t *description, done_fn *on_done, void *user) {
    start_job(store,
              (struct job){*folder, .change = make_context, .value = json_deep_copy(description),
                           .on_done = on_done, .user = user});
}

static bool remove_context(const struct job *job, struct error *err) {
    struct profile_folder offers = profile_offers_of(&job->folder);
    return context_remove(&offers, err) && context_remove(&job->folder, err);
}

static void erase(struct profile_lease *lease, done_fn *on_done, void *user) {
    start_job(lease->store, (struct job){lease->folder, .change = remove_context,
                                         .on_done = on_done, .user = user});
    free(lease);
}

static bool remove_identity(const struct job *job, struct error *err) {
    return file_remove_tree(job->folder.root_fd, job->folder.identity, err) &&
           file_sync(job->folder.root_fd, ".", O_DIRECTORY, err);
}

static void erase_identity(struct profile_store *store, const char *identity, done_fn *on_done,
                           void *user) {
    start_job(store, (struct job){profile_store_folder(store, identity, ""),
                                  .change = remove_identity, .on_done = on_done, .user = user});
}

struct profile_store *local_profiles_new(uv_loop_t *loop, const struct data_folder *data,
                                         struct serial *disk_work) {
    static const struct profile_store_ops ops = {
        .acquire = acquire,
        .is_current = is_current,
        .commit = commit,
        .release = release,
        .hold = hold,
        .mark_closing = mark_closing,
        .begin_save = begin_save,
        .list = list,
        .describe = describe,
        .create = create,
        .erase = erase,
        .erase_identity = erase_identity,
    };
    struct local_profiles *local = memory_new(sizeof *local);
    *local = (struct local_profiles){
        {&ops, {.root_fd = data->profiles_fd, .storage_key = data->storage_key}, disk_work}, loop};
    return &local->store;
}
