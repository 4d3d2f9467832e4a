#include "orchestrator/server/profiles/session_profile.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "orchestrator/server/profiles/profiles_private.h"
#include "orchestrator/server/profiles/renewals.h"
#include "orchestrator/wire/handover.h"

static const char not_whole[] =
    "the profile was not saved whole: its site data is that of the last version";

enum stage { RUNNING, AWAITING_LAST_SAVE, SAVING, AWAITING_RENEWALS };

struct session_profile {
    struct profiles *profiles;
    struct profile_use use;
    struct saves saves;
    enum stage stage;
    int checkpoints; /* under way */
    bool is_taken_up, has_launched;
    const char *loss;
    const struct session_profile_events *events;
    void *user;
};

/* Makes a version of what the host has written. The job changes nothing outside this struct. */
struct save {
    struct session_profile *profile;
    enum save_reason reason;
    bool writes, recovers;
    struct profile_lease *lease;
    struct error refusal; /* why a writer has no lease */
    json_t *found;        /* the saves that an earlier server made */
    int64_t version;
    bool is_incomplete; /* the host went before it had written everything */
    struct error failure;
};

static bool make_version(struct save *save, int folder_fd, struct error *err) {
    const struct profile_use *use = &save->profile->use;
    struct error absent;
    AUTO_FD int jar = file_open(folder_fd, HANDOVER_NEW_JAR, O_RDONLY, &absent);
    if (jar < 0)
        return true;
    if (!save->lease) {
        *err = save->refusal;
        return false;
    }
    AUTO_FD int site = file_open(folder_fd, HANDOVER_NEW_SITE, O_RDONLY, &absent);
    json_auto_t *note = saves_version_note(save->reason, use->session.session);
    json_auto_t *made = profile_folder_commit(&use->folder, jar, site, note, err);
    save->version = json_int_or(made, "version", 0);
    return made != NULL;
}

static bool write_save(void *user, struct error *err) {
    static const char *const names[] = {HANDOVER_NEW_JAR, HANDOVER_NEW_SITE, HANDOVER_STORED_JAR,
                                        HANDOVER_STORED_SITE};
    struct save *save = user;
    const struct profile_use *use = &save->profile->use;
    if (save->recovers)
        save->found = saves_find(&use->folder, use->session.session, &save->version);
    AUTO_FD int folder = file_open(save->profile->profiles->live_fd, use->session.session,
                                   O_RDONLY | O_DIRECTORY, err);
    if (folder < 0)
        return true;
    bool is_stored = !save->writes || save->version || make_version(save, folder, err);
    if (save->reason != SAVE_SESSION_END)
        return is_stored;
    save->is_incomplete =
        save->writes && faccessat(folder, HANDOVER_UNSAVED, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    for (size_t i = 0; i < COUNT(names); i++)
        unlinkat(folder, names[i], 0);
    return is_stored;
}

static void report_checkpoint(struct session_profile *profile, int64_t version,
                              const struct error *failure) {
    const char *cause = NULL;
    if (!version)
        cause = failure ? failure->message : "nothing was saved";
    profile->checkpoints--;
    profile->events->on_saved(profile->user,
                              saves_add(&profile->saves, SAVE_CHECKPOINT, version, cause));
    profile->events->on_checkpointed(profile->user, version, cause);
}

/* The log gets the outcome also if an earlier server did the saving, and only the record has it. */
static void log_last_save(struct session_profile *profile, int64_t made) {
    struct saves *saves = &profile->saves;
    int64_t version = made ?: saves->saved_version;
    const char *error = json_string_value(saves->error);
    if (!saves->persist || (!version && !error))
        return;
    if (text_equals(error, not_whole))
        error = "the session's host stopped before it had saved anything";
    json_t *entry = saves_add(saves, SAVE_SESSION_END, version, version ? NULL : error);
    if (version && error)
        json_put(entry, "incomplete", json_string("its site data is that of the version before"));
    profile->events->on_saved(profile->user, entry);
}

static void report_last_save(const struct save *save, const struct error *failure) {
    struct session_profile *profile = save->profile;
    struct profile_use *use = &profile->use;
    struct saves *saves = &profile->saves;
    bool was_dropped = failure && failure->kind == ERR_CONFLICT; /* along with the lease */
    if (save->recovers)
        saves_recover(saves, was_dropped ? NULL : save->found);
    if (failure) {
        log_event(
            "error",
            json_pack("{ss ss ss ss}", "event", "profile.failure", "session", use->session.session,
                      "identity", use->folder.identity, "key", use->session.key),
            "session %s: its profile was not stored: %s", use->session.session, failure->message);
        saves_set_error(saves, failure->message);
        saves->saved_version = 0;
    }
    if (save->is_incomplete && profile->has_launched)
        profile->loss = not_whole;
    if (profile->loss && !saves->error)
        saves_set_error(saves, profile->loss);
    log_last_save(profile, save->version);
    use->is_writer = false;
    profile->stage = AWAITING_RENEWALS;
    renewals_finish(use->renewals);
    if (save->writes)
        SUBSCRIBERS_EMIT(&profile->profiles->subscribers, profiles_events, on_profile_released);
}

static void advance(struct session_profile *profile);

/* A version that waits for the bucket is safe on the disk, so the session need not wait longer. */
static void on_save_committed(void *user, const struct error *refusal) {
    AUTO_FREE struct save *save = user;
    if (save->version && refusal && refusal->kind != ERR_UNAVAILABLE) {
        save->version = 0;
        save->failure = *refusal;
    }
    const struct error *failure = save->failure.kind ? &save->failure : NULL;
    if (save->reason == SAVE_CHECKPOINT)
        report_checkpoint(save->profile, save->version, failure);
    else
        report_last_save(save, failure);
    json_decref(save->found);
    advance(save->profile);
}

/* The writer lets go before its last commit, so that the store can do both in one write. */
static void on_save_written(void *user, const struct error *failure) {
    struct save *save = user;
    if (failure)
        save->failure = *failure;
    if (save->reason == SAVE_SESSION_END)
        profile_use_release(&save->profile->use);
    if (save->lease)
        save->lease->store->ops->commit(save->lease, on_save_committed, save);
    else
        on_save_committed(save, NULL);
}

static void start_save(struct session_profile *profile, enum save_reason reason) {
    struct profile_store *store = profile->profiles->store;
    struct save *save = memory_new(sizeof *save);
    *save = (struct save){profile, reason, .writes = profile->use.is_writer};
    save->recovers = reason == SAVE_SESSION_END && profile->is_taken_up && *profile->saves.context;
    if (!save->writes) { /* the end of a reader should not queue behind other profiles' saves */
        job_run(profile->profiles->loop, write_save, on_save_written, save);
        return;
    }
    save->lease = store->ops->begin_save(profile->use.held, &save->refusal);
    serial_run(store->disk_work, write_save, on_save_written, save);
}

/* Each step of the end waits until the session's other work on the profile is over. */
static void advance(struct session_profile *profile) {
    if (profile->checkpoints || profile->use.is_renewing)
        return;
    if (profile->stage == AWAITING_LAST_SAVE) {
        profile->stage = SAVING;
        start_save(profile, SAVE_SESSION_END);
    } else if (profile->stage == AWAITING_RENEWALS) {
        profile->events->on_finished(profile->user, profile->loss);
    }
}

void session_profile_mark_closing(struct session_profile *profile) {
    struct profile_use *use = &profile->use;
    use->session.is_closing = true;
    if (use->held)
        use->held->store->ops->mark_closing(use->held);
    profile_table_changed(&profile->profiles->table, use);
}

void session_profile_checkpoint(struct session_profile *profile) {
    if (!profile->saves.persist || profile->stage != RUNNING)
        return;
    profile->checkpoints++;
    start_save(profile, SAVE_CHECKPOINT);
}

void session_profile_rotated(struct session_profile *profile, const json_t *message) {
    if (!profile->saves.persist && profile->saves.start_version && profile->stage == RUNNING)
        renewals_receive(profile->use.renewals, message);
}

void session_profile_finish(struct session_profile *profile, bool has_launched) {
    session_profile_mark_closing(profile);
    profile->has_launched = has_launched;
    profile->stage = AWAITING_LAST_SAVE;
    advance(profile);
}

json_t *session_profile_describe(const struct session_profile *profile) {
    return saves_describe(&profile->saves);
}

json_t *session_profile_saves(const struct session_profile *profile) {
    return profile->saves.list;
}

static void on_renewal_saved(void *user, enum save_reason reason, int64_t version,
                             const char *failure) {
    struct session_profile *profile = user;
    if (failure && reason == SAVE_OFFER)
        saves_set_error(&profile->saves, failure);
    profile->events->on_saved(profile->user, saves_add(&profile->saves, reason, version, failure));
}

static void on_renewals_idle(void *profile) {
    advance(profile);
}

/* Takes `saves`. */
static struct session_profile *
enter(struct profiles *profiles, const struct session_profile_owner *owner, struct saves saves) {
    static const struct renewals_events events = {on_renewal_saved, on_renewals_idle};
    struct profile_store *store = profiles->store;
    struct session_profile *profile = memory_new(sizeof *profile);
    struct profile_use *use = &profile->use;
    *profile = (struct session_profile){
        .profiles = profiles, .saves = saves, .events = owner->events, .user = owner->user};
    use->folder = profile_store_folder(store, owner->identity, saves.context);
    TEXT_SET(use->session.session, owner->session);
    TEXT_SET(use->session.key, owner->key);
    use->renewals = renewals_new(profiles, use, &events, profile);
    use->is_writer = saves.persist;
    if (use->is_writer)
        use->held = store->ops->hold(store, &use->folder, &use->session);
    profile_table_add(&profiles->table, use);
    return profile;
}

struct session_profile *session_profile_new(struct profiles *profiles,
                                            const struct session_profile_owner *owner,
                                            const char *context, bool writes, int64_t version) {
    struct saves saves;
    saves_init(&saves, context, writes, version);
    return enter(profiles, owner, saves);
}

struct session_profile *session_profile_take_up(struct profiles *profiles,
                                                const struct session_profile_owner *owner,
                                                const json_t *stored) {
    struct saves saves;
    saves_init_stored(&saves, stored);
    struct session_profile *profile = enter(profiles, owner, saves);
    profile->is_taken_up = true;
    return profile;
}

void session_profile_free(struct session_profile *profile) {
    profile_table_remove(&profile->profiles->table, &profile->use);
    renewals_free(profile->use.renewals);
    saves_clear(&profile->saves);
    free(profile);
}
