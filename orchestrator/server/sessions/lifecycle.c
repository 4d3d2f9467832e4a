#include "orchestrator/server/sessions/lifecycle.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "orchestrator/server/profiles/checkout.h"
#include "orchestrator/server/profiles/session_profile.h"
#include "orchestrator/server/sessions/session_record.h"
#include "orchestrator/wire/handover.h"
#include "orchestrator/wire/messages.h"
#include "orchestrator/wire/session_config.h"

struct lifecycle {
    struct lifecycle_needs needs;
};

/* What this module keeps for one session, until that leaves the registry. */
struct life {
    const struct lifecycle_needs *needs;
    struct active_session *session;
    json_t *ending;            /* see session_record.h */
    struct swap_out *swap_out; /* while the browser is frozen */
};

static void store_record(const struct life *life, enum session_change change) {
    struct session_store *store = life->needs->store;
    struct session_update update = {change, life->session->record, life->session->policy->document,
                                    NULL};
    store->ops->update(store, &update, NULL, NULL);
}

static void copy_profile_to_record(const struct active_session *session) {
    json_object_set_new(session->record, "context", session_profile_describe(session->profile));
}

static void on_profile_saved(void *user, json_t *save) {
    struct life *life = user;
    copy_profile_to_record(life->session);
    store_record(life, SESSION_CHANGED);
    active_session_tell(life->session, json_pack("{ss sO}", "type", MESSAGE_SAVED, "save", save));
}

static void on_profile_checkpointed(void *user, int64_t version, const char *failure) {
    json_t *message = json_pack("{ss}", "type", MESSAGE_CHECKPOINTED);
    if (failure)
        json_put(message, "message", json_clean(failure));
    else
        json_put(message, "version", json_integer(version));
    active_session_tell(((struct life *)user)->session, message);
}

static void on_finished(void *user, struct active_session *session) {
    AUTO_FREE struct life *life = user;
    hosts_release(life->needs->hosts, session->host);
    session_profile_free(session->profile);
    session->host = NULL;
    session->profile = NULL;
    json_decref(life->ending);
    active_session_unref(session);
}

static void on_profile_finished(void *user, const char *loss) {
    struct life *life = user;
    struct active_session *session = life->session;
    copy_profile_to_record(session);
    if (loss)
        session_ending_add_loss(life->ending, loss);
    finishing_begin(life->needs->finishing, session, life->ending,
                    session_profile_saves(session->profile), on_finished, life);
}

static void on_host_gone(void *user) {
    struct life *life = user;
    struct active_session *session = life->session;
    registry_mark_ending(life->needs->registry, session);
    swap_out_end(&life->swap_out);
    if (!life->ending && cgroups_ran_out_of_memory(life->needs->cgroups, session->id))
        life->ending = session_ending_at_limit(&session->policy->limits, LIMIT_MEMORY);
    /* A host shares its browser's ceiling, and cannot go on when it is refused a thread. */
    if (!life->ending && cgroups_ran_out_of_tasks(life->needs->cgroups, session->id))
        life->ending = session_ending_at_limit(&session->policy->limits, LIMIT_PROCESSES);
    if (!life->ending)
        life->ending = session_ending_crash();
    disk_make_room(life->needs->disk, 1);
    bool has_launched = !text_equals(json_text_at(life->ending, "reason"), ENDING_LAUNCH_FAILED);
    session_profile_finish(session->profile, has_launched);
}

static void on_host_started(struct life *life) {
    struct active_session *session = life->session;
    session_record_mark_started(session->record);
    registry_mark_started(life->needs->registry, session);
    log_event("info", active_session_log_fields(session, "session.start"), "session %s started",
              session->id);
    store_record(life, SESSION_STARTED);
}

/* The record lists the flags, so that a search finds the session while it runs. */
static void on_attention(struct life *life, json_t *message) {
    struct active_session *session = life->session;
    json_t *flags = json_at(message, "flags");
    if (json_array_size(flags) > json_array_size(json_at(session->record, "flags"))) {
        json_object_set(session->record, "flags", flags);
        store_record(life, SESSION_CHANGED);
    }
    json_object_del(message, "flags");
    json_decref(session->attention);
    session->attention = json_incref(message);
}

/* The policy decides whether a session's memory may reach a disk, and not its host. */
static void on_standby(struct life *life, bool is_frozen) {
    swap_out_end(&life->swap_out);
    if (is_frozen && life->session->policy->limits.standby_seconds)
        life->swap_out = cgroups_swap_out(life->needs->cgroups, life->session->id);
}

static void on_host_message(void *user, const char *type, json_t *message) {
    struct life *life = user;
    struct active_session *session = life->session;
    struct registry *registry = life->needs->registry;
    if (text_equals(type, MESSAGE_STARTED)) {
        on_host_started(life);
    } else if (text_equals(type, MESSAGE_ANSWER)) {
        active_session_report_answer(session, message);
    } else if (text_equals(type, MESSAGE_CHECKPOINT)) {
        session_profile_checkpoint(session->profile);
    } else if (text_equals(type, MESSAGE_ROTATED)) {
        if (!json_at(session->record, "rerun")) /* whose cookies come from no site */
            session_profile_rotated(session->profile, message);
    } else if (text_equals(type, MESSAGE_ATTENTION)) {
        on_attention(life, message);
    } else if (text_equals(type, MESSAGE_STANDBY)) {
        on_standby(life, json_bool_or(message, "frozen", false));
    } else if (text_equals(type, MESSAGE_USAGE)) {
        registry_report_usage(registry, session, json_object_get(message, "usage"));
    } else if (text_equals(type, MESSAGE_EVENT)) {
        registry_report_event(registry, session, message);
    } else if (text_equals(type, MESSAGE_ENDING) && !life->ending) {
        registry_mark_ending(registry, session);
        life->ending = json_incref(json_object_get(message, "ending"));
        disk_make_room(life->needs->disk, 1); /* for the video's end and the profile */
    }
}

/* Takes all but `needs`. The caller gives the session its profile, which needs the owner. */
static struct life *life_new(const struct lifecycle_needs *needs, json_t *record,
                             const struct policy *policy, struct host_link *host) {
    static const struct host_link_events events = {on_host_message, on_host_gone};
    struct life *life = memory_new(sizeof *life);
    *life = (struct life){needs, active_session_new(needs->loop, record, policy, host), NULL, NULL};
    host_link_hand_to(host, &events, life);
    registry_add(needs->registry, life->session);
    return life;
}

static struct session_profile_owner profile_owner(struct life *life) {
    static const struct session_profile_events events = {on_profile_saved, on_profile_checkpointed,
                                                         on_profile_finished};
    const struct active_session *session = life->session;
    return (struct session_profile_owner){session->id, session->identity, session->key, &events,
                                          life};
}

static json_t *begin_message(const struct life *life, const struct admitted *admitted,
                             const struct checkout *checkout) {
    AUTO_SESSION_CONFIG struct session_config config = {
        .record = json_incref(life->session->record),
        .policy = policy_ref(life->session->policy),
        .secrets = json_incref(admitted->secrets),
        .allowed_domains = json_deep_copy(admitted->options->allowed_domains),
        .timeout_seconds = admitted->timeout_seconds,
        .server_port = life->needs->server_port,
        .disk_low_bytes = disk_low_bytes(life->needs->disk),
        .spool_key = data_folder_spool_key(life->needs->data, life->session->id),
        .profile = {.version = checkout->version,
                    .has_jar_key = checkout->version != 0,
                    .jar_key = checkout->jar_key,
                    .has_write_key = admitted->saves_profile,
                    .write_key = checkout->write_key},
    };
    TEXT_SET(config.profile.context, admitted->options->context);
    return session_config_to_json(&config);
}

/* The session's host may go, and the session finish, while storage is still creating its record. */
struct creation {
    const struct lifecycle_needs *needs;
    struct active_session *session;
    json_t *begin;
    bool needs_baseline;
};

static void begin_session(void *user, json_t *baseline, const struct error *failure) {
    AUTO_FREE struct creation *creation = user;
    struct active_session *session = creation->session;
    json_object_set(creation->begin, "baseline", baseline);
    if (failure)
        registry_end(creation->needs->registry, session, ENDING_LAUNCH_FAILED, failure->message,
                     NULL);
    else if (session->state == SESSION_STARTING)
        active_session_tell(session, json_incref(creation->begin));
    json_decref(creation->begin);
    active_session_unref(session);
}

/* The session may act only now. Without its record, a crash would leave it unsealed for good. */
static void on_record_created(void *user, const struct error *failure) {
    struct creation *creation = user;
    struct baselines *baselines = creation->needs->baselines;
    const char *identity = creation->session->identity;
    json_t *baseline = creation->needs_baseline ? baselines_find(baselines, identity) : NULL;
    if (failure || baseline || !creation->needs_baseline)
        begin_session(creation, baseline, failure);
    else
        baselines_load(baselines, identity, begin_session, creation);
}

static bool hand_over_archive(const struct data_folder *data, const struct rerun_source *rerun,
                              const char *session, struct error *err) {
    if (!rerun)
        return true;
    AUTO_FD int folder = file_open(data->live_fd, session, O_RDONLY | O_DIRECTORY, err);
    return folder >= 0 && file_link(rerun->fd, folder, HANDOVER_RERUN, err);
}

struct active_session *lifecycle_create(struct lifecycle *lifecycle, struct admitted *admitted,
                                        struct error *err) {
    const struct lifecycle_needs *needs = &lifecycle->needs;
    const char *identity = admitted->identity->name, *context = admitted->options->context;
    struct checkout checkout;
    if (!checkout_open(needs->profiles, identity, context, admitted->profile_version,
                       admitted->saves_profile, &checkout, err))
        return NULL;
    AUTO_FD int jar_fd = checkout.jar_fd;
    admitted->launch.has_profile = checkout.has_site;
    if (checkout.has_site)
        admitted->launch.profile = checkout.site;
    struct host_link *host = pool_take(needs->pool, &admitted->launch, err);
    if (!host)
        return NULL;
    if (!admitted->options->rerun)
        pool_expect(needs->pool, &admitted->launch, identity, context, admitted->saves_profile);

    struct life *life = life_new(needs, session_record_new(host->id, admitted),
                                 policy_ref(admitted->identity->policy), host);
    struct active_session *session = life->session;
    struct session_profile_owner owner = profile_owner(life);
    session->profile = session_profile_new(needs->profiles, &owner, context,
                                           admitted->saves_profile, checkout.version);
    copy_profile_to_record(session);

    struct creation *creation = memory_new(sizeof *creation);
    *creation = (struct creation){
        needs, active_session_ref(session), begin_message(life, admitted, &checkout),
        session->policy->monitor.unusual && !admitted->is_login && !admitted->options->rerun};
    needs->store->ops->create(needs->store, session->record, session->policy->document,
                              on_record_created, creation);
    if (!cgroups_limit(needs->cgroups, session->id, &session->policy->limits, err) ||
        !checkout_hand_over_jar(needs->profiles, &checkout, session->id, err) ||
        !hand_over_archive(needs->data, admitted->options->rerun, session->id, err))
        registry_end(needs->registry, session, ENDING_LAUNCH_FAILED, err->message, NULL);
    return session;
}

/* A host that has not begun its session goes with its server, and logs nothing. */
static void end_if_never_begun(struct life *life) {
    static const char why[] = "the server stopped while the session was starting";
    struct active_session *session = life->session;
    if (life->ending || !text_equals(json_text_at(session->record, "status"), "PENDING") ||
        session_store_was_used(life->needs->store, session->id))
        return;
    life->ending = session_ending_failure(ENDING_LAUNCH_FAILED, why);
    registry_end(life->needs->registry, session, ENDING_LAUNCH_FAILED, why, NULL);
}

void lifecycle_take_up(struct lifecycle *lifecycle, json_t *record, const struct policy *policy,
                       const json_t *hold) {
    const struct lifecycle_needs *needs = &lifecycle->needs;
    struct host_link *host = hosts_rejoin(needs->hosts, json_text_or(record, "id", ""));
    struct life *life = life_new(needs, json_incref(record), policy, host);
    struct active_session *session = life->session;
    struct session_profile_owner owner = profile_owner(life);
    session->profile =
        session_profile_take_up(needs->profiles, &owner, json_object_get(record, "context"));
    active_session_set_hold(session, hold);
    life->ending = finishing_take_ending(needs->finishing, session->id);
    json_object_del(record, "endMessage"); /* of a seal that failed */
    end_if_never_begun(life);
    if (!host->channel) {
        on_host_gone(life);
        return;
    }
    struct error err;
    if (!cgroups_limit(needs->cgroups, session->id, &policy->limits, &err))
        log_error("session %s: %s", session->id, err.message);
    json_put(record, "status", json_string("RUNNING"));
    if (session->state == SESSION_STARTING)
        session->state = SESSION_RUNNING;
    if (json_bool_or(record, "reconstructed", false))
        registry_end(needs->registry, session, ENDING_SERVER_STOPPED,
                     "the catalog that listed this session was lost", NULL);
}

static void on_session_ending(void *user, struct active_session *session) {
    (void)user;
    session_profile_mark_closing(session->profile);
}

struct lifecycle *lifecycle_new(struct lifecycle_needs needs) {
    static const struct registry_events events = {.on_ending = on_session_ending};
    struct lifecycle *lifecycle = memory_new(sizeof *lifecycle);
    lifecycle->needs = needs;
    registry_subscribe(needs.registry, &events, lifecycle);
    return lifecycle;
}
