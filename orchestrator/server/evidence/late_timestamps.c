#include "orchestrator/server/evidence/late_timestamps.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/process.h"
#include "recorder/evidence/timestamp.h"

#define FIRST_PAUSE_MS 1000
#define LONGEST_PAUSE_MS 300000

struct late_timestamps {
    uv_loop_t *loop;
    const struct settings *settings;
    const struct data_folder *data;
    struct audit_log *audit;
    struct session_store *store;
    struct timer *next;
    int64_t pause_ms;
    json_t *missing; /* the {id, stamp} that is being asked for */
    bool is_running, is_busy, is_failing;
};

static void pause_longer(struct late_timestamps *late) {
    late->is_busy = false;
    timer_start(late->next, late->pause_ms);
    late->pause_ms = late->pause_ms < LONGEST_PAUSE_MS / 2 ? 2 * late->pause_ms : LONGEST_PAUSE_MS;
}

static void on_attempt_done(void *user, const struct error *failure) {
    struct late_timestamps *late = user;
    if (failure && !late->is_failing)
        log_error("sessions still lack their timestamps, which are asked for until they come: %s",
                  failure->message);
    late->is_failing = failure;
    json_decref(take_json(&late->missing));
    if (failure) {
        pause_longer(late);
        return;
    }
    late->is_busy = false;
    late->pause_ms = FIRST_PAUSE_MS;
    timer_start(late->next, 0);
}

static bool store_token(struct late_timestamps *late, struct span answer, struct error *err) {
    const char *id = json_text_at(late->missing, "id");
    AUTO_BYTES struct bytes token = {.limit = TIMESTAMP_LATE_LIMIT};
    if (!crypto_unbase64(answer, &token, err))
        return false;
    AUTO_FREE char *comment = memory_format("file:%s" TIMESTAMP_LATE, id);
    AUTO_FREE char *minisig = minisign_sign(&late->data->signing, bytes_span(&token), comment);
    json_auto_t *stamp = json_pack("{sO so ss}", "sha256", json_at(late->missing, "stamp.sha256"),
                                   "token", json_base64(token.data, token.len), "minisig", minisig);
    json_t *fields = json_pack("{ss}", "session", id);
    json_object_update(fields, stamp);
    if (!audit_write(late->audit, NULL, "timestamp", fields, err))
        return false;
    late->store->ops->set_timestamp(late->store, id, stamp, on_attempt_done, late);
    return true;
}

static void on_authority_answered(void *user, int status, struct span output) {
    struct error err;
    if (status)
        error_set(&err, ERR_UNAVAILABLE, "check timestampUrl: %.*s", (int)output.len, output.data);
    if (status || !store_token(user, output, &err))
        on_attempt_done(user, &err);
}

static void ask_authority(struct late_timestamps *late) {
    struct error err;
    AUTO_FREE char *uid = memory_format("%u", late->settings->sandbox.uid);
    const char *argv[] = {"vitrine-timestamp", uid, json_text_or(late->missing, "stamp.sha256", ""),
                          NULL};
    if (!process_run_online(late->loop, argv, span_of(late->settings->timestamp_url), -1,
                            on_authority_answered, late, &err))
        on_attempt_done(late, &err);
}

/* The list is in a random order, so a session for which the request always fails holds up no other.
 * An empty list is no end: a session becomes this server's to ask for when its node goes. */
static void on_listed(void *user, json_t *missing, const struct error *failure) {
    struct late_timestamps *late = user;
    late->missing = json_deep_copy(json_array_get(missing, 0));
    if (late->missing)
        ask_authority(late);
    else if (failure)
        on_attempt_done(late, failure);
    else
        pause_longer(late);
}

static void on_look_due(void *user) {
    struct late_timestamps *late = user;
    if (!late->is_running)
        return;
    late->is_busy = true;
    late->store->ops->list_unstamped(late->store, on_listed, late);
}

struct late_timestamps *late_timestamps_new(uv_loop_t *loop, const struct settings *settings,
                                            const struct data_folder *data, struct audit_log *audit,
                                            struct session_store *store) {
    struct late_timestamps *late = memory_new(sizeof *late);
    *late = (struct late_timestamps){loop,
                                     settings,
                                     data,
                                     audit,
                                     store,
                                     .next = timer_new(loop, on_look_due, late),
                                     .pause_ms = FIRST_PAUSE_MS};
    return late;
}

void late_timestamps_start(struct late_timestamps *late) {
    late->is_running = late->settings->timestamp_url != NULL;
    timer_start(late->next, 0);
}

void late_timestamps_wake(struct late_timestamps *late) {
    if (late->is_failing)
        return;
    late->pause_ms = FIRST_PAUSE_MS;
    if (!late->is_busy)
        timer_start(late->next, FIRST_PAUSE_MS);
}

void late_timestamps_stop(struct late_timestamps *late) {
    late->is_running = false;
}
