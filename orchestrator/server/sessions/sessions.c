#include "orchestrator/server/sessions/sessions.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/data/disk.h"
#include "orchestrator/data/reindex.h"
#include "orchestrator/data/search.h"
#include "orchestrator/fleet/records/session_store.h"
#include "orchestrator/server/events/metrics.h"
#include "orchestrator/server/events/webhooks.h"
#include "orchestrator/server/evidence/sealing.h"
#include "orchestrator/server/sessions/cgroups.h"
#include "orchestrator/server/sessions/pool.h"
#include "orchestrator/server/sessions/profiles.h"
#include "orchestrator/server/sessions/renewals.h"
#include "orchestrator/server/sessions/saves.h"

#include <malloc.h>

#define DRAIN_POLL_MS 20
#define FLUSH_DELAY_MS 1000
#define TRIM_DELAY_MS 1000

struct sessions {
    struct server *server;
    LIST_HEAD(, live) live;
    json_t *endings; /* by id, of those whose seal failed */
    struct timer *drain, *flush, *trim;
    void (*on_drained)(void *user);
    void *user;
};

bool live_is_running(const struct live *live) {
    return !live->closing && text_equals(json_text_at(live->record, "status"), "RUNNING");
}

void live_end(struct live *live, const char *reason, const char *message, const char *key) {
    live->closing = true;
    if (!text_equals(live->end_reason, "identityDeleted")) /* which also ends its right to save */
        live->end_reason = reason;
    profiles_note_closing(live->sessions->server, live);
    channel_send_note(live->host->channel,
                      json_pack("{ss ss so* ss*}", "type", "end", "reason", reason, "message",
                                json_clean(message), "key", key));
}

/* The fields by which the server's log is searched. */
static json_t *about(const struct live *live, const char *event) {
    return json_pack("{ss ss sO* sO*}", "event", event, "session", live->host->id, "identity",
                     json_at(live->record, "identity"), "key", json_at(live->record, "key"));
}

static void save(struct live *live, catalog_done_fn *on_done) {
    bool sealed = json_bool_or(live->record, "sealed", false);
    catalog_run_unsynced(
        live->sessions->server->catalog,
        "UPDATE sessions SET status = ?, sealed = ?, record_json = ?, policy_json = ? "
        "WHERE id = ?",
        json_pack("[ObOOs]", json_object_get(live->record, "status"), sealed, live->record,
                  sealed ? json_null() : live->policy, live->host->id),
        on_done, live);
}

static void record_stored(void *user, json_t *rows, const struct error *failure) {
    (void)user;
    (void)rows;
    if (failure)
        log_error("%s", failure->message);
}

void live_store_record(struct live *live) {
    save(live, record_stored);
}

static void saved_start(void *user, json_t *rows, const struct error *failure) {
    (void)rows;
    struct live *live = user;
    if (failure)
        log_error("%s", failure->message);
    archive_note_change(live->sessions->server->fleet, live->host->id);
}

static void finished(void *user, json_t *rows, const struct error *failure) {
    (void)rows;
    struct live *live = user;
    if (failure) /* the next start finds the sealed folder, and mends the row */
        log_event("error", about(live, "catalog.failure"), "session %s: %s", live->host->id,
                  failure->message);
    archive_note_change(live->sessions->server->fleet, live->host->id);
    LIST_REMOVE(live, link);
    live_announce(live, LIVE_FINISHED);
    if (LIST_EMPTY(&live->sessions->live))
        timer_start(live->sessions->trim, TRIM_DELAY_MS);
    hosts_free(live->host);
    json_decref(live->record);
    json_decref(live->policy);
    json_decref(live->terms);
    json_decref(live->ending);
    json_decref(live->custody);
    json_decref(live->counted);
    json_decref(live->attention);
    json_decref(live->renewal);
    json_decref(live->saves);
    free(live);
}

static void sealed(void *user, const json_t *session, const struct error *failure) {
    static const char *const outcome[] = {"status",  "endReason", "endMessage", "startedAt",
                                          "endedAt", "usage",     "browser",    "files",
                                          "context", "sealed"};
    struct live *live = user;
    for (size_t i = 0; session && i < COUNT(outcome); i++)
        json_object_set(live->record, outcome[i], json_object_get(session, outcome[i]));
    if (failure) {
        log_event("error", about(live, "seal.failure"),
                  "session %s could not be sealed, which is tried again at the next start, or when "
                  "a full disk has room: %s",
                  live->host->id, failure->message);
        json_object_set(live->sessions->endings, live->host->id, live->ending);
        json_put(live->record, "status", json_string("ERROR"));
        json_put(live->record, "endReason", json_string("sealFailed"));
        json_put(live->record, "endMessage", json_clean(failure->message));
    } else {
        json_t *fields = about(live, "session.end");
        json_object_set(fields, "status", json_at(live->record, "status"));
        json_object_set(fields, "endReason", json_at(live->record, "endReason"));
        json_object_set(fields, "usage", json_at(live->record, "usage"));
        log_event("info", fields, "session %s sealed: %s", live->host->id,
                  json_text_or(live->record, "endReason", ""));
    }
    search_index(live->sessions->server, live->record, session);
    metrics_note_usage(live->sessions->server, live, json_at(live->record, "usage"));
    metrics_session_ended(live->sessions->server, live->record);
    webhooks_session_ended(live->sessions->server, live->record);
    save(live, finished);
}

static json_t *host_crashed(void) {
    return json_pack("{ss ss ss}", "status", "ERROR", "reason", "hostCrashed", "message",
                     "the session's host process or its machine stopped unexpectedly");
}

void live_job_done(struct live *live) {
    void (*next)(struct live *) = live->after_jobs;
    if (--live->jobs || !next)
        return;
    live->after_jobs = NULL;
    next(live);
}

static void await_jobs(struct live *live, void (*next)(struct live *live)) {
    live->after_jobs = next;
    live->jobs++;
    live_job_done(live);
}

static void seal(struct live *live) {
    json_auto_t *request = json_pack("{sO sO sO sO}", "session", live->record, "policy",
                                     live->policy, "ending", live->ending, "saves", live->saves);
    sealing_start(live->sessions->server, live->host->id, request, sealed, live);
}

static const char unsaved[] =
    "the profile was not saved whole: its site data is that of the last version";

/* The sealer uses this ending only if the host did not live to give its own. */
static void note_unsaved(struct live *live) {
    if (!json_at(live->record, "context.error"))
        json_put(live->record, "context.error", json_string(unsaved));
    if (!text_equals(json_text_at(live->ending, "status"), "ERROR"))
        json_object_update_new(live->ending, host_crashed());
    const char *cause = json_text_or(live->ending, "message", "");
    if (!strstr(cause, unsaved)) /* a seal may be tried again */
        json_put(live->ending, "message",
                 json_sprintf("%s%s%s", cause, *cause ? "; " : "", unsaved));
}

/* The record has the outcome also if an earlier server did the saving. */
static void note_last_save(struct live *live, int64_t version) {
    const char *loss = json_text_at(live->record, "context.error");
    if (!json_bool_or(live->record, "context.persist", false) || (!version && !loss))
        return;
    const char *failure = text_equals(loss, unsaved)
                              ? "the session's host stopped before it had saved anything"
                              : loss;
    json_t *save = saves_describe(json_text_at(live->record, "context.id"), "sessionEnd", version,
                                  version ? NULL : failure);
    if (version && loss)
        json_put(save, "incomplete", json_string("its site data is that of the version before"));
    saves_add(live, save);
}

static void profile_stored(struct live *live, int64_t version, const struct error *failure) {
    live->profile_stored = true;
    if (failure) {
        log_event("error", about(live, "profile.failure"),
                  "session %s: its profile was not stored: %s", live->host->id, failure->message);
        json_put(live->record, "context.error", json_clean(failure->message));
        json_object_del(json_at(live->record, "context"), "savedVersion");
    }
    if (live->profile_unsaved && !text_equals(json_text_at(live->ending, "reason"), "launchFailed"))
        note_unsaved(live);
    note_last_save(live, version ?: json_int_or(live->record, "context.savedVersion", 0));
    renewals_finish(live);
    await_jobs(live, seal);
}

static void store_profile(struct live *live) {
    profiles_commit(live->sessions->server, live, true, profile_stored);
}

static void on_host_gone(void *user) {
    struct live *live = user;
    live->closing = true;
    if (!live->ending)
        live->ending = cgroups_ending(live->sessions->server, live->host->id, live->policy);
    if (!live->ending)
        live->ending = host_crashed();
    disk_make_room(live->sessions->server, 1);
    await_jobs(live, store_profile);
}

static void checkpointed(struct live *live, int64_t version, const struct error *failure) {
    const char *why = version ? NULL : failure ? failure->message : "nothing was saved";
    saves_add(live,
              saves_describe(json_text_at(live->record, "context.id"), "checkpoint", version, why));
    channel_send_note(
        live->host->channel,
        version ? json_pack("{ss sI}", "type", "checkpointed", "version", (json_int_t)version)
                : json_pack("{ss so}", "type", "checkpointed", "message", json_clean(why)));
    live_job_done(live);
}

static void on_host_note(void *user, const char *type, json_t *note) {
    struct live *live = user;
    if (text_equals(type, "started")) {
        json_put(live->record, "status", json_string("RUNNING"));
        json_put(live->record, "startedAt", json_string(clock_format(clock_wall_ms()).text));
        live_announce(live, LIVE_STARTED);
        metrics_session_started(live->sessions->server, live->record);
        log_event("info", about(live, "session.start"), "session %s started", live->host->id);
        save(live, saved_start);
        timer_ensure(live->sessions->flush, FLUSH_DELAY_MS);
    } else if (text_equals(type, "answer")) {
        live->answer = note;
        live_announce(live, LIVE_ANSWERED);
        live->answer = NULL;
    } else if (text_equals(type, "checkpoint") &&
               json_bool_or(live->record, "context.persist", false)) {
        live->jobs++;
        profiles_commit(live->sessions->server, live, false, checkpointed);
    } else if (text_equals(type, "rotated")) {
        renewals_receive(live, note);
    } else if (text_equals(type, "attention")) {
        json_decref(live->attention);
        live->attention = json_incref(note);
    } else if (text_equals(type, "usage")) {
        metrics_note_usage(live->sessions->server, live, json_at(note, "usage"));
    } else if (text_equals(type, "event")) {
        webhooks_session_event(live->sessions->server, live->record, note);
    } else if (text_equals(type, "ending") && !live->ending) {
        live->closing = true;
        profiles_note_closing(live->sessions->server, live);
        live->ending = json_incref(json_object_get(note, "ending"));
        disk_make_room(live->sessions->server, 1); /* for the video's end and the profile */
    }
}

/* Takes all but `sessions`. */
static struct live *live_new(struct sessions *sessions, struct host_link *host, json_t *record,
                             json_t *policy) {
    static const struct host_link_events events = {on_host_note, on_host_gone};
    struct live *live = memory_new(sizeof *live);
    *live = (struct live){.sessions = sessions,
                          .host = host,
                          .record = record,
                          .policy = policy,
                          .custody = json_object(),
                          .renewal = json_object(),
                          .saves = json_array()};
    host->events = &events;
    host->user = live;
    LIST_INSERT_HEAD(&sessions->live, live, link);
    return live;
}

/* Only now may it act: without its row, a crash would leave a session that nobody seals. */
static void on_record(struct server *server, const char *id, const struct error *failure) {
    struct live *live = sessions_find(server->sessions, id);
    if (!live)
        return;
    if (failure)
        live_end(live, "launchFailed", failure->message, NULL);
    else if (!live->closing)
        channel_send_note(live->host->channel, json_incref(live->terms));
    json_decref(live->terms);
    live->terms = NULL;
}

static void inserted(void *user, json_t *rows, const struct error *failure) {
    (void)rows;
    struct live *live = user;
    struct server *server = live->sessions->server;
    if (server->fleet && !failure)
        archive_begin(server->fleet, live->record, on_record);
    else
        on_record(server, live->host->id, failure);
}

struct live *sessions_create(struct sessions *sessions, json_t *terms, struct error *err) {
    struct server *server = sessions->server;
    AUTO_FD int jar = -1;
    struct host_link *host = profiles_check_out(server, terms, &jar, err)
                                 ? pool_take(server->pool, json_object_get(terms, "launch"), err)
                                 : NULL;
    if (!host)
        return NULL;
    pool_expect(server->pool, terms);
    json_t *record = json_pack("{ss}", "id", host->id);
    json_object_update(record, json_object_get(terms, "session"));
    json_object_set(terms, "session", record);
    json_object_del(terms, "launch");
    json_put(terms, "diskLowBytes", json_integer(disk_low_bytes(server)));
    struct live *live = live_new(sessions, host, record, json_incref(json_at(terms, "policy")));
    live->terms = json_incref(terms);
    catalog_run_unsynced(
        server->catalog,
        "INSERT INTO sessions (number, id, identity, key_name, status, created_at, sealed, "
        "record_json, policy_json, retain_until) VALUES (" CATALOG_FREE_NUMBER
        ", ?, ?, ?, 'PENDING', ?, 0, ?, ?, ?)",
        json_pack("[osOOOOOO?]", archive_row_number(server->fleet, record), host->id,
                  json_at(record, "identity"), json_at(record, "key"), json_at(record, "createdAt"),
                  record, live->policy, json_at(record, "retainUntil")),
        inserted, live);
    search_index(server, record, NULL);
    if (!cgroups_limit(server, host->id, live->policy, err) ||
        !profiles_hand_over_jar(server, jar, host->id, err))
        live_end(live, "launchFailed", err->message, NULL);
    return live;
}

struct live *sessions_next(const struct sessions *sessions, const struct live *live) {
    return live ? LIST_NEXT(live, link) : LIST_FIRST(&sessions->live);
}

struct live *sessions_find(const struct sessions *sessions, const char *id) {
    struct live *live;
    LIST_FOREACH (live, &sessions->live, link)
        if (text_equals(live->host->id, id))
            break;
    return live;
}

static bool matches(const struct live *live, const char *field, const char *value) {
    return !field || text_equals(json_text_at(live->record, field), value);
}

size_t sessions_count(const struct sessions *sessions, const char *field, const char *value) {
    size_t count = 0;
    const struct live *live;
    LIST_FOREACH (live, &sessions->live, link)
        count += !live->closing && matches(live, field, value);
    return count;
}

void sessions_end_matching(struct sessions *sessions, const char *field, const char *value,
                           const char *reason, const char *key) {
    struct live *live;
    LIST_FOREACH (live, &sessions->live, link)
        if (matches(live, field, value))
            live_end(live, reason, NULL, key);
}

void sessions_tell_all(struct sessions *sessions, json_t *note) {
    struct live *live;
    LIST_FOREACH (live, &sessions->live, link)
        channel_send_note(live->host->channel, json_incref(note));
    json_decref(note);
}

static void check_drained(void *user) {
    struct sessions *sessions = user;
    if (LIST_EMPTY(&sessions->live) && !pool_count(sessions->server->pool))
        sessions->on_drained(sessions->user);
    else
        timer_start(sessions->drain, DRAIN_POLL_MS);
}

void sessions_drain(struct sessions *sessions, void (*on_drained)(void *user), void *user) {
    sessions->on_drained = on_drained;
    sessions->user = user;
    sessions_end_matching(sessions, NULL, NULL, "serverStopped", NULL);
    check_drained(sessions);
}

void sessions_take_up(struct sessions *sessions, const json_t *row, json_t *policy) {
    const char *id = json_text_or(row, "id", "");
    struct live *live = live_new(sessions, hosts_rejoin(sessions->server, id),
                                 json_incref(json_at(row, "record")), policy);
    live->taken_up = true;
    json_object_set(live->custody, "hold", json_at(row, "hold"));
    live->ending = json_incref(json_object_get(sessions->endings, id));
    json_object_del(sessions->endings, id);
    json_object_del(live->record, "endMessage"); /* of a seal that failed */
    /* A host that has not begun goes with its server, and logs nothing. */
    if (!live->ending && text_equals(json_text_at(live->record, "status"), "PENDING") &&
        !reindex_was_used(
            &(struct file_entry){.dir_fd = sessions->server->data.live_fd, .name = id})) {
        live->ending = json_pack("{ss ss ss}", "status", "ERROR", "reason", "launchFailed",
                                 "message", "the server stopped while the session was starting");
        live_end(live, "launchFailed", json_text_at(live->ending, "message"), NULL);
    }
    if (!live->host->channel) {
        on_host_gone(live);
        return;
    }
    struct error err;
    if (!cgroups_limit(sessions->server, id, live->policy, &err))
        log_error("session %s: %s", id, err.message);
    json_put(live->record, "status", json_string("RUNNING"));
    if (json_bool_or(live->record, "reconstructed", false))
        live_end(live, "serverStopped", "the catalog that listed this session was lost", NULL);
}

static bool flush_rows(void *user, struct error *err) {
    const struct data_folder *data = &((struct server *)user)->data;
    return catalog_flush(data->fd, err) && file_sync(data->live_fd, ".", O_DIRECTORY, err);
}

static void flushed(void *user, const struct error *failure) {
    (void)user;
    if (failure)
        log_error("%s", failure->message);
}

/* A session starts without waiting for the disk. Its row and its folder's name follow here. */
static void flush(void *server) {
    job_run(((struct server *)server)->loop, flush_rows, flushed, server);
}

static void give_memory_back(void *user) {
    (void)user;
    malloc_trim(0);
}

struct sessions *sessions_new(struct server *server) {
    struct sessions *sessions = memory_new(sizeof *sessions);
    sessions->server = server;
    sessions->endings = json_object();
    sessions->flush = timer_new(server->loop, flush, server);
    sessions->trim = timer_new(server->loop, give_memory_back, NULL);
    sessions->drain = timer_new(server->loop, check_drained, sessions);
    return sessions;
}
