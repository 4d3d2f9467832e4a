#include "orchestrator/server/sessions/profiles.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/fleet/profiles/leases.h"
#include "orchestrator/server/sessions/pool.h"
#include "orchestrator/server/sessions/saves.h"
#include "orchestrator/wire/handover.h"
#include "profiles/context.h"

/* A client may ask for its next session before the host has heard that it left the last. */
#define CLOSING_GRACE_MS 300

struct profile_folder profiles_store(const struct server *server, const char *identity,
                                     const char *context) {
    struct profile_folder store = {server->data.profiles_fd, server->data.storage_key,
                                   .is_cache = server->fleet != NULL};
    TEXT_SET(store.identity, identity);
    TEXT_SET(store.context, context);
    return store;
}

static bool holds_lease(const struct live *live) {
    return json_bool_or(live->record, "context.persist", false) &&
           !text_equals(live->end_reason, "identityDeleted");
}

struct live *profiles_holder(const struct server *server, const char *identity,
                             const char *context) {
    struct live *live = NULL;
    while ((live = sessions_next(server->sessions, live)))
        if (holds_lease(live) && !live->profile_stored &&
            text_equals(json_text_at(live->record, "identity"), identity) &&
            text_equals(json_text_at(live->record, "context.id"), context))
            break;
    return live;
}

/* A reader also waits for a writer that is closing, so that it gets the login just made. */
bool profiles_worth_waiting(const struct live *holder, bool writes, int64_t since_steady_ms) {
    int64_t waited_ms = clock_steady_ms() - since_steady_ms;
    return holder && (holder->closing ? waited_ms < PROFILES_CLOSING_LIMIT_MS
                                      : writes && waited_ms < CLOSING_GRACE_MS);
}

bool profiles_held_by(const struct profile_folder *store, const char *session, const char *key,
                      struct error *err) {
    return error_set(
        err, ERR_CONFLICT,
        "the profile %s/%s is being written by the session %s (key %s); end that session, "
        "or read a copy with persist: false",
        store->identity, store->context, session, key);
}

static struct profile_folder store_of(const struct server *server, const struct live *live) {
    return profiles_store(server, json_text_at(live->record, "identity"),
                          json_text_at(live->record, "context.id"));
}

bool profiles_held(const struct live *holder, struct error *err) {
    struct profile_folder store = store_of(holder->host->server, holder);
    return profiles_held_by(&store, holder->host->id, json_text_at(holder->record, "key"), err);
}

void profiles_note_closing(struct server *server, const struct live *live) {
    if (!server->fleet || !holds_lease(live))
        return;
    struct profile_folder store = store_of(server, live);
    leases_note_closing(server->fleet->leases, &store);
}

/* With the file's id, no browser matches whose version had this number before a deletion, or on a
 * node that lost its lease. */
static bool add_site_data(const struct profile_folder *store, int64_t version, json_t *launch,
                          struct error *err) {
    struct vault_key key;
    AUTO_FD int fd = profile_folder_open(store, version, PROFILE_FOLDER_SITE, &key, err);
    if (fd >= 0)
        json_put(launch, "profile",
                 json_pack("{ss ss sI so ss}", "identity", store->identity, "context",
                           store->context, "version", (json_int_t)version, "siteKey",
                           vault_key_to_json(&key), "siteId", vault_id(fd).hex));
    return fd >= 0;
}

static struct profile_folder store_named_in(const struct server *server, const json_t *launch) {
    return profiles_store(server, json_text_at(launch, "profile.identity"),
                          json_text_at(launch, "profile.context"));
}

json_t *profiles_next_launch(const struct server *server, const json_t *launch) {
    struct profile_folder store = store_named_in(server, launch);
    json_auto_t *next = json_deep_copy(launch);
    int64_t version = 0;
    struct error err;
    return !profiles_holder(server, store.identity, store.context) &&
                   profile_folder_latest(&store, &version, &err) &&
                   add_site_data(&store, version, next, &err)
               ? json_incref(next)
               : NULL;
}

bool profiles_hand_over_site(const struct server *server, const json_t *launch, int folder,
                             struct error *err) {
    if (!json_at(launch, "profile"))
        return true;
    struct profile_folder store = store_named_in(server, launch);
    struct vault_key key;
    AUTO_FD int fd = profile_folder_open(&store, json_int_or(launch, "profile.version", 0),
                                         PROFILE_FOLDER_SITE, &key, err);
    if (fd >= 0 && !text_equals(vault_id(fd).hex, json_text_at(launch, "profile.siteId")))
        return error_set(err, ERR_UNAVAILABLE, "the profile has just been replaced; try again");
    return fd >= 0 && file_link(fd, folder, HANDOVER_STORED_SITE, err);
}

bool profiles_check_out(struct server *server, json_t *terms, int *jar_fd, struct error *err) {
    const char *context = json_text_at(terms, "session.context.id");
    bool persist = json_bool_or(terms, "session.context.persist", false);
    struct profile_folder store =
        profiles_store(server, json_text_at(terms, "session.identity"), context);
    struct vault_key key;
    int64_t version = 0;
    /* A deleted context, or another identity's, must not come back as an empty profile. */
    if (!store.is_cache && context_is_generated(context) && !context_check_exists(&store, err))
        return false;
    if (!profile_folder_latest(&store, &version, err) ||
        (persist && !profile_folder_has_room(&store, err)))
        return false;
    json_put(terms, "profile",
             json_pack("{ss sI}", "context", context, "version", (json_int_t)version));
    if (persist) {
        profile_folder_new_key(&store, &key);
        json_put(terms, "profile.writeKey", vault_key_to_json(&key));
    }
    if (!version)
        return true;
    json_put(terms, "session.context.version", json_integer(version));
    if ((*jar_fd = profile_folder_open(&store, version, PROFILE_FOLDER_JAR, &key, err)) < 0)
        return false;
    json_put(terms, "profile.jarKey", vault_key_to_json(&key));
    return add_site_data(&store, version, json_object_get(terms, "launch"), err) ||
           err->kind == ERR_NOT_FOUND;
}

bool profiles_hand_over_jar(const struct server *server, int jar_fd, const char *id,
                            struct error *err) {
    if (jar_fd < 0)
        return true;
    AUTO_FD int folder = file_open(server->data.live_fd, id, O_RDONLY | O_DIRECTORY, err);
    return folder >= 0 && file_link(jar_fd, folder, HANDOVER_STORED_JAR, err);
}

struct commit {
    struct server *server;
    struct live *live;
    struct profile_folder store;
    char id[SESSION_ID_SIZE];
    bool writes, last, unsaved, recovers;
    json_t *found;       /* the saves of an earlier server */
    struct claim *claim; /* in a fleet, unless the lease is lost */
    struct error failure;
    int64_t version;
    void (*on_done)(struct live *live, int64_t version, const struct error *failure);
};

/* The last save is returned apart, as its version; 0 if there was none. */
static int64_t find_earlier_saves(struct commit *commit) {
    size_t index;
    json_t *save;
    commit->found = saves_find(&commit->store, commit->id);
    json_array_foreach (commit->found, index, save) {
        int64_t version = json_int_or(save, "version", 0);
        if (text_equals(json_text_at(save, "reason"), "sessionEnd")) {
            json_array_remove(commit->found, index);
            return version;
        }
    }
    return 0;
}

static bool commit_files(void *user, struct error *err) {
    static const char *const names[] = {HANDOVER_NEW_JAR, HANDOVER_NEW_SITE, HANDOVER_STORED_JAR,
                                        HANDOVER_STORED_SITE};
    struct commit *commit = user;
    int64_t earlier = commit->recovers ? find_earlier_saves(commit) : 0;
    AUTO_FD int folder =
        file_open(commit->server->data.live_fd, commit->id, O_RDONLY | O_DIRECTORY, err);
    AUTO_FD int jar = folder < 0 || !commit->writes || earlier
                          ? -1
                          : file_open(folder, HANDOVER_NEW_JAR, O_RDONLY, err);
    AUTO_FD int site = jar < 0 ? -1 : file_open(folder, HANDOVER_NEW_SITE, O_RDONLY, err);
    json_auto_t *note = json_pack("{ss ss}", "reason", commit->last ? "sessionEnd" : "checkpoint",
                                  "session", commit->id);
    bool may =
        jar >= 0 && (!commit->store.is_cache || commit->claim || leases_lost(&commit->store, err));
    json_auto_t *made = may ? profile_folder_commit(&commit->store, jar, site, note, err) : NULL;
    commit->version = json_int_or(made, "version", earlier);
    commit->unsaved = commit->last && commit->writes && folder >= 0 &&
                      faccessat(folder, HANDOVER_UNSAVED, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    for (size_t i = 0; commit->last && folder >= 0 && i < COUNT(names); i++)
        unlinkat(folder, names[i], 0);
    return jar < 0 || made;
}

static void finish_commit(struct commit *commit, const struct error *failure) {
    commit->live->profile_unsaved = commit->unsaved;
    if (commit->recovers) /* versions that were dropped with a lease are no saves */
        saves_recover(commit->live,
                      failure && failure->kind == ERR_CONFLICT ? NULL : commit->found);
    json_decref(commit->found);
    commit->on_done(commit->live, commit->version, failure);
    if (commit->writes)
        pool_refill(commit->server->pool);
    free(commit);
}

/* A version that waits for the bucket is safe on the disk, so the session need not wait longer. */
static void sent(void *user, const struct error *failure) {
    struct commit *commit = user;
    if (commit->version && failure && failure->kind != ERR_UNAVAILABLE) {
        commit->version = 0;
        commit->failure = *failure;
    }
    finish_commit(commit, commit->failure.kind ? &commit->failure : NULL);
}

static void committed(void *user, const struct error *failure) {
    struct commit *commit = user;
    if (failure)
        commit->failure = *failure;
    if (commit->claim)
        leases_send(commit->claim, commit->last ? commit->id : NULL, sent, commit);
    else
        finish_commit(commit, failure);
}

void profiles_commit(struct server *server, struct live *live, bool last,
                     void (*on_done)(struct live *live, int64_t version,
                                     const struct error *failure)) {
    struct commit *commit = memory_new(sizeof *commit);
    *commit = (struct commit){server,
                              live,
                              store_of(server, live),
                              .writes = holds_lease(live),
                              .last = last,
                              .recovers = last && live->taken_up &&
                                          json_text_at(live->record, "context.id"),
                              .on_done = on_done};
    TEXT_SET(commit->id, live->host->id);
    if (commit->writes && server->fleet)
        commit->claim = leases_claim_held(server->fleet->leases, &commit->store);
    if (commit->writes)
        serial_run(server->profile_work, commit_files, committed, commit);
    else
        job_run(server->loop, commit_files, committed, commit);
}

static bool remove_folder(void *user, struct error *err) {
    const struct profile_folder *store = user;
    return file_remove_tree(store->root_fd, store->identity, err);
}

static void removed(void *user, const struct error *failure) {
    if (failure)
        log_error("%s", failure->message);
    free(user);
}

void profiles_remove(struct server *server, const char *identity) {
    pool_forget(server->pool, identity);
    if (server->fleet) {
        leases_forget(server->fleet->leases, identity);
        return;
    }
    struct profile_folder *store = memory_new(sizeof *store);
    *store = profiles_store(server, identity, "");
    serial_run(server->profile_work, remove_folder, removed, store);
}

void profiles_edited(struct server *server) {
    server->profile_edits--;
    pool_refill(server->pool);
}
