#include "orchestrator/session/shutdown.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/session/core/journal.h"
#include "orchestrator/wire/ending.h"
#include "orchestrator/wire/messages.h"
#include "recorder/log/log_ending.h"

#define ENDING_MS 60000
#define BROWSER_CLOSE_MS 8000
#define ROOM_CHECK_MS 10
#define ROOM_WAIT_MS 5000 /* the server may be gone, or its reserve used up */

struct shutdown {
    struct shutdown_needs needs;
    struct session *session;
    struct timer *deadline, *room_check, *browser_deadline;
    int64_t room_until_steady_ms;
    bool awaits_browser_exit;
};

static json_t *describe_ending(const struct session *session) {
    return json_pack("{ss ss so*}", "status", session_end_status(session), "reason",
                     session->ending.reason, "message", json_clean(session->ending.message));
}

/* The end has to be the last entry. So the host leaves it to the seal if the server may still save
 * the profile, which it does for a reader too by a renewal, or if a part that did not stop in time
 * may still owe a file its verdict. */
static bool leaves_end_to_seal(const struct session *session) {
    return session->config.profile.has_write_key || session->config.profile.has_jar_key ||
           session->awaited;
}

static bool log_end(struct shutdown *shutdown, struct error *err) {
    struct session *session = shutdown->session;
    const char *key = session->ending.key;
    bool is_by_other = key && !text_equals(key, session_key(session));
    struct action action = {is_by_other ? "operator" : "system", key, "relay", "session.end"};
    json_auto_t *fields = describe_ending(session);
    masking_apply(shutdown->needs.masking, json_object_get(fields, "message"));
    json_put(fields, "usage", usage_report(shutdown->needs.usage));
    if (leaves_end_to_seal(session))
        return log_ending_leave(SESSION_FOLDER_FD, &action, session_ms(session), fields, err);
    return journal_write_last(session->journal, &action, json_incref(fields), err);
}

static void finish(struct shutdown *shutdown) {
    struct session *session = shutdown->session;
    struct error err;
    parts_flush(shutdown->needs.parts);
    if (session->start_steady_ms && !log_end(shutdown, &err))
        log_error("session host: %s", err.message);
    session->state = SESSION_ENDED;
    timer_stop(shutdown->deadline);
    parts_close(shutdown->needs.parts);
    server_channel_finish(shutdown->needs.server);
}

static void on_phase_done(void *user, enum session_state phase) {
    if (phase == SESSION_ENDING)
        finish(user);
}

static void on_deadline(void *user) {
    log_error("session host: a part did not stop in time");
    finish(user);
}

static void save_profile(struct shutdown *shutdown) {
    timer_stop(shutdown->browser_deadline);
    extensions_remove_files(shutdown->needs.extensions);
    profile_save(shutdown->needs.profile);
    session_step(shutdown->session, SESSION_ENDING);
}

void shutdown_note_browser_exit(struct shutdown *shutdown) {
    if (shutdown->awaits_browser_exit)
        save_profile(shutdown);
}

static void kill_browser(void *user) {
    struct session *session = ((struct shutdown *)user)->session;
    if (session->is_browser_alive)
        sandbox_kill(session->sandbox);
}

/* Only an orderly close writes out all of the sites' storage. */
static void on_last_cookies_read(void *user, const struct error *failure) {
    struct session *session = ((struct shutdown *)user)->session;
    bool closes_in_order = !failure && session_writes_profile(session);
    if (!closes_in_order || !cdp_call(session->pipe, NULL, "Browser.close", NULL, NULL, NULL))
        kill_browser(user);
}

static void stop_browser(struct shutdown *shutdown) {
    struct session *session = shutdown->session;
    if (!session->is_browser_alive) {
        save_profile(shutdown);
        return;
    }
    shutdown->awaits_browser_exit = true;
    if (!session->start_steady_ms) {
        kill_browser(shutdown);
        return;
    }
    timer_start(shutdown->browser_deadline, launch_plan_patience(&session->plan, BROWSER_CLOSE_MS));
    jar_reader_read(shutdown->needs.jar_reader, NULL, on_last_cookies_read, shutdown);
}

/* On a full disk, the server gives up some of its reserve when it hears that a session is ending.
 * No message says when it has, so the host watches the free space. The server makes twice the room
 * that is awaited here, since other sessions take some of it. */
static void await_room_for_profile(void *user) {
    struct shutdown *shutdown = user;
    int64_t wanted_bytes = shutdown->session->config.disk_low_bytes / 4;
    if (file_free_bytes(SESSION_FOLDER_FD) < wanted_bytes &&
        clock_steady_ms() < shutdown->room_until_steady_ms)
        timer_start(shutdown->room_check, ROOM_CHECK_MS);
    else
        stop_browser(shutdown);
}

static void on_contexts_saved(void *user) {
    struct shutdown *shutdown = user;
    const char *loss = context_storage_first_loss(shutdown->needs.contexts);
    if (loss)
        session_add_end_message(shutdown->session, loss);
    shutdown->room_until_steady_ms = clock_steady_ms() + ROOM_WAIT_MS;
    if (session_writes_profile(shutdown->session))
        await_room_for_profile(shutdown);
    else
        stop_browser(shutdown);
}

static void on_video_ended(void *user) {
    struct shutdown *shutdown = user;
    session_gate_shut(shutdown->needs.gate);
    context_storage_save(shutdown->needs.contexts, on_contexts_saved, shutdown);
}

static void explain_full_disk(struct session *session) {
    if (!text_has_word("logFailed recorderCrashed launchFailed", session->ending.reason))
        return;
    if (file_free_bytes(SESSION_FOLDER_FD) < session->config.disk_low_bytes)
        session_replace_end_cause(session, ENDING_DISK_FULL, ENDING_DISK_FULL_MESSAGE);
}

static void on_ending(void *user) {
    struct shutdown *shutdown = user;
    struct session *session = shutdown->session;
    watchdog_explain_crash(shutdown->needs.watchdog);
    explain_full_disk(session);
    session_await(session, SESSION_ENDING); /* save_profile takes this step */
    timer_start(shutdown->deadline, launch_plan_patience(&session->plan, ENDING_MS));
    json_t *ending = describe_ending(session);
    if (session->ending.key)
        json_put(ending, "key", json_string(session->ending.key));
    server_channel_send(shutdown->needs.server, MESSAGE_ENDING,
                        json_pack("{so}", "ending", ending));
    parts_stop(shutdown->needs.parts);
    last_frame_capture(shutdown->needs.last_frame, on_video_ended, shutdown);
}

static void on_end_message(void *session, json_t *message) {
    session_end(session, json_text_or(message, "reason", "released"),
                json_text_at(message, "message"), json_text_at(message, "key"));
}

struct shutdown *shutdown_new(struct shutdown_needs needs) {
    static const struct session_events events = {.on_phase_done = on_phase_done,
                                                 .on_ending = on_ending};
    uv_loop_t *loop = needs.session->loop;
    struct shutdown *shutdown = memory_new(sizeof *shutdown);
    shutdown->needs = needs;
    shutdown->session = needs.session;
    shutdown->deadline = timer_new(loop, on_deadline, shutdown);
    shutdown->room_check = timer_new(loop, await_room_for_profile, shutdown);
    shutdown->browser_deadline = timer_new(loop, kill_browser, shutdown);
    session_subscribe(needs.session, &events, shutdown);
    server_channel_on_message(needs.server, MESSAGE_END, on_end_message, needs.session);
    return shutdown;
}

static void destroy(void *user) {
    struct shutdown *shutdown = user;
    timer_free(shutdown->deadline);
    timer_free(shutdown->room_check);
    timer_free(shutdown->browser_deadline);
    free(shutdown);
}

const struct part shutdown_part = {.free = destroy};
