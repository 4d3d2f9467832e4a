#include "orchestrator/server/profiles/profile_edit.h"

#include "base/memory.h"
#include "orchestrator/server/profiles/profiles_private.h"

struct run {
    struct profiles *profiles;
    struct profile_edit edit;
    struct profile_use use;
    struct profile_wait *wait; /* only a deletion has one */
    struct profile_lease *lease;
    int64_t version;
};

static void release(struct run *run) {
    if (run->lease)
        run->profiles->store->ops->release(run->lease);
    run->lease = NULL;
}

static struct profile_lease *take_lease(struct run *run) {
    struct profile_lease *lease = run->lease;
    run->lease = NULL;
    return lease;
}

static void on_finished(void *user, const struct error *failure) {
    AUTO_FREE struct run *run = user;
    release(run);
    profile_wait_free(run->wait);
    profile_table_remove(&run->profiles->table, &run->use);
    run->edit.steps->on_done(run->edit.user, run->version, failure);
}

static bool work(void *user, struct error *err) {
    struct run *run = user;
    return run->edit.steps->work(run->edit.user, &run->version, err);
}

/* New sessions wait for the folder, but not for the commit, which may have to wait for a bucket. */
static void on_worked(void *user, const struct error *failure) {
    struct run *run = user;
    struct profiles *profiles = run->profiles;
    run->use.is_changing = run->use.has_edit_lease = false;
    profile_table_changed(&profiles->table, &run->use);
    if (run->edit.access.writes)
        SUBSCRIBERS_EMIT(&profiles->subscribers, profiles_events, on_profile_released);
    if (failure || !run->version)
        on_finished(run, failure);
    else
        profiles->store->ops->commit(take_lease(run), on_finished, run);
}

static struct profile_use *writer_in_the_way(const struct run *run) {
    const struct profile_table *table = &run->profiles->table;
    if (!run->edit.access.writes)
        return NULL;
    struct profile_use *writer = profile_table_writer(table, &run->edit.folder);
    if (writer || !run->use.is_deletion)
        return writer;
    struct profile_folder offers = profile_offers_of(&run->edit.folder);
    return profile_table_writer(table, &offers);
}

static bool check(struct run *run, struct error *err) {
    if (run->use.is_deleted)
        return profile_refuse_deleted(&run->edit.folder, err);
    return run->edit.steps->check(run->edit.user, writer_in_the_way(run), err);
}

static void begin_work(struct run *run) {
    struct profile_store *store = run->profiles->store;
    struct error err;
    if (!check(run, &err)) {
        on_finished(run, &err);
        return;
    }
    run->use.is_changing = run->edit.access.writes;
    if (run->use.is_deletion)
        store->ops->erase(take_lease(run), on_worked, run);
    else
        serial_run(store->disk_work, work, on_worked, run);
}

static void on_origin_found(void *user, json_t *description, const struct error *failure) {
    (void)description;
    if (failure)
        on_finished(user, failure);
    else
        begin_work(user);
}

static bool deletion_waits(struct run *run) {
    return run->wait && profile_wait_begin(run->wait, &run->edit.folder, PROFILE_INTENT_DELETE);
}

static void on_leased(void *user, const struct error *failure) {
    struct run *run = user;
    struct profile_store *store = run->profiles->store;
    if (failure) {
        on_finished(run, failure);
        return;
    }
    if (deletion_waits(run)) { /* for something that began meanwhile */
        release(run);
        return;
    }
    run->use.has_edit_lease = run->edit.access.writes;
    if (!run->edit.origin) {
        begin_work(run);
        return;
    }
    struct profile_folder origin =
        profile_store_folder(store, run->edit.folder.identity, run->edit.origin);
    store->ops->describe(store, &origin, on_origin_found, run);
}

static void acquire(struct run *run) {
    struct profile_store *store = run->profiles->store;
    struct error err;
    if (deletion_waits(run))
        return;
    if (writer_in_the_way(run) && !check(run, &err))
        callback_done(run->profiles->loop, on_finished, run, &err);
    else
        run->lease =
            store->ops->acquire(store, &run->edit.folder, run->edit.access, on_leased, run);
}

static void on_wait_over(void *run, const struct error *failure) {
    (void)failure;
    acquire(run);
}

void profile_edit_start(struct profiles *profiles, const struct profile_edit *edit) {
    struct run *run = memory_new(sizeof *run);
    *run = (struct run){profiles, *edit, .use = {.folder = edit->folder}};
    run->use.is_deletion = edit->access.version == PROFILE_NO_FILES;
    if (run->use.is_deletion)
        run->wait = profile_wait_new(profiles->loop, &profiles->table, on_wait_over, run);
    profile_table_add(&profiles->table, &run->use);
    acquire(run);
}
