/* Stored profiles. Callers read and write a profile's versions in a folder on this server's disk
 * (profiles/profile_folder.h), under a lease. The store brings that folder up to date before it
 * grants the lease, keeps other nodes from writing meanwhile, and makes new versions last.
 *
 * Leases of one server do not exclude one another: server/profiles/ decides among those.
 * Thread: the event loop. */
#pragma once
#include "base/os/callback.h"
#include "base/os/loop.h"
#include "profiles/profile_folder.h"

#define PROFILE_CLOSING_LIMIT_MS 90000 /* how long others wait for a writer that is closing */

#define PROFILE_LATEST 0
#define PROFILE_NO_FILES (-1)

struct profile_access {
    bool writes;
    /* The holder uses the folder off the loop, so the store replaces nothing in it meanwhile. A
     * starting session needs no pin, because it opens its files within one turn of the loop. */
    bool pins;
    int64_t version; /* whose files are needed: a number, PROFILE_LATEST or PROFILE_NO_FILES */
};

#define PROFILE_TO_ERASE ((struct profile_access){true, true, PROFILE_NO_FILES})

/* A running session that will save the profile. */
struct profile_writer {
    char session[65], key[65];
    bool is_closing;
};

struct profile_lease { /* the start of a backend's own struct */
    struct profile_store *store;
    struct profile_folder folder;
    struct profile_access access;
};

struct profile_store {
    const struct profile_store_ops *ops;
    struct profile_folder root; /* names no profile */
    struct serial *disk_work;   /* every job that uses a folder off the loop runs here */
};

struct profile_store_ops {
    /* Whatever the outcome, the lease must be released, committed or erased, and not before
     * `on_ready`. Fails with ERR_CONFLICT if it is to write and another node's writer stays. */
    struct profile_lease *(*acquire)(struct profile_store *store,
                                     const struct profile_folder *folder,
                                     struct profile_access access, done_fn *on_ready, void *user);
    /* Whether a session may start from the folder now, given the granted `lease` or NULL. If not,
     * it must acquire a new lease. */
    bool (*is_current)(const struct profile_lease *lease, const struct profile_folder *folder,
                       bool writes);
    /* Takes `lease`, under which a version may have been made. Fails with ERR_CONFLICT if another
     * node has taken the profile, and the version is dropped. After ERR_UNAVAILABLE the version is
     * safe on this disk, and the store goes on trying. */
    void (*commit)(struct profile_lease *lease, done_fn *on_done, void *user);
    void (*release)(struct profile_lease *lease);

    /* The lease of a running writer, which is granted at once. A new session asks for it while it
     * still has the lease that it acquired. A session of an earlier server asks before the loop
     * runs, because the store then frees the profiles that nobody has asked for. */
    struct profile_lease *(*hold)(struct profile_store *store, const struct profile_folder *folder,
                                  const struct profile_writer *writer);
    void (*mark_closing)(struct profile_lease *held);
    /* A lease for one save by that writer, granted at once. NULL if the profile was taken away. */
    struct profile_lease *(*begin_save)(struct profile_lease *held, struct error *err);

    /* These three need no lease. The first gives what profile_folder_list does, and the others
     * act as their namesakes in profiles/context.h. */
    void (*list)(struct profile_store *store, const struct profile_folder *folder,
                 result_fn *on_result, void *user);
    void (*describe)(struct profile_store *store, const struct profile_folder *folder,
                     result_fn *on_result, void *user);
    void (*create)(struct profile_store *store, const struct profile_folder *folder,
                   const json_t *description, done_fn *on_done, void *user);

    /* Takes a `lease` with PROFILE_TO_ERASE, from inside its `on_ready`. Deletes the
     * profile together with its offers, which hold cookies of the same login. */
    void (*erase)(struct profile_lease *lease, done_fn *on_done, void *user);
    /* Deletes every profile of an identity that has just been deleted. The job that makes this
     * outlast a crash is in `disk_work` when the call returns. */
    void (*erase_identity)(struct profile_store *store, const char *identity, done_fn *on_done,
                           void *user);
};

struct profile_folder profile_store_folder(const struct profile_store *store, const char *identity,
                                           const char *context);
struct profile_folder profile_offers_of(const struct profile_folder *folder);
bool profile_is_same(const struct profile_folder *one, const struct profile_folder *other);

/* Refusals, which return false. */
bool profile_refuse_held(const struct profile_folder *folder, const struct profile_writer *writer,
                         struct error *err);
bool profile_refuse_deleted(const struct profile_folder *folder, struct error *err);
