#include "orchestrator/session/session.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/confine.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/session/capture.h"
#include "orchestrator/session/clients.h"
#include "orchestrator/session/commands.h"
#include "orchestrator/session/contexts.h"
#include "orchestrator/session/control.h"
#include "orchestrator/session/cookie_loading.h"
#include "orchestrator/session/downloads.h"
#include "orchestrator/session/extensions.h"
#include "orchestrator/session/jar.h"
#include "orchestrator/session/masking.h"
#include "orchestrator/session/network.h"
#include "orchestrator/session/profile.h"
#include "orchestrator/session/requests.h"
#include "orchestrator/session/socket_paths.h"
#include "orchestrator/session/storage_tab.h"
#include "orchestrator/session/tabs.h"
#include "orchestrator/session/traffic.h"
#include "orchestrator/session/typing.h"
#include "orchestrator/session/upload_judge.h"
#include "orchestrator/wire/ending.h"
#include "recorder/evidence/bag.h"
#include "recorder/log/log_ending.h"

#include "orchestrator/session/approvals.h"
#include "orchestrator/session/syncing.h"
#include "orchestrator/session/takeover.h"
#include "orchestrator/session/usage.h"
#include "orchestrator/session/viewers.h"
#include "orchestrator/session/watchdog.h"
#include <sys/file.h>

#define LAUNCH_MS 60000
#define ENDING_MS 60000
#define BROWSER_CLOSE_MS 8000

static const char *status_for(const char *reason) {
    static const char *const completed[] = {"released",      "clientClosed",  "clientDropped",
                                            "browserClosed", "serverStopped", NULL};
    static const char *const timed_out[] = {"timeout", "idle", NULL};
    if (text_listed(reason, completed))
        return "COMPLETED";
    return text_listed(reason, timed_out) ? "TIMED_OUT" : "ERROR";
}

int64_t session_ms(const struct session *session) {
    return session->start_steady_ms ? clock_steady_ms() - session->start_steady_ms : 0;
}

const char *session_key(const struct session *session) {
    return json_text_at(session->terms, "session.key");
}

/* The end is the last entry. So it is left to the seal if the server may still save the profile, or
 * if a part that did not stop may owe a file its verdict. */
static bool log_end(struct session *session, const struct action *action, struct error *err) {
    if (profile_may_be_saved(session->profile) || session->awaited)
        return log_ending_leave(SESSION_FOLDER_FD, action, session_ms(session), session->ending,
                                err);
    return action_log_append(&session->log, action, clock_wall_ms(), session_ms(session),
                             json_copy(session->ending), err);
}

static void finish(struct session *session) {
    json_auto_t *key = json_incref(json_object_get(session->ending, "key"));
    bool by_other = key && !text_equals(json_string_value(key), session_key(session));
    struct action action = {by_other ? "operator" : "system", json_string_value(key), "relay",
                            "session.end"};
    typing_flush(session->typing);
    traffic_flush(session->traffic);
    masking_apply(session->masking, json_object_get(session->ending, "message"));
    json_object_del(session->ending, "key");
    json_put(session->ending, "usage", usage_report(session->usage));
    struct error err;
    if (session->start_steady_ms && !log_end(session, &action, &err))
        log_error("session host: %s", err.message);
    session->state = SESSION_ENDED;
    drop_fd(&session->log_fd);
    timer_stop(session->deadline);
    clients_close_all(session->clients);
    viewers_close(session->viewers, NULL);
    control_finish(session->control);
}

static void start(struct session *session) {
    struct action action = {"system", session_key(session), "relay", "session.start"};
    int64_t timeout_seconds = json_int_or(session->terms, "timeoutSeconds", 0);
    session->state = SESSION_RUNNING;
    session->start_steady_ms = clock_steady_ms();
    json_t *fields =
        json_pack("{sO sO s{sO ss s{sO sO}} sI}", "session", json_at(session->terms, "session.id"),
                  "identity", json_at(session->policy, "name"), "browser", "engine",
                  json_at(session->plan, "engine"), "version", session->product, "viewport",
                  "width", json_at(session->plan, "width"), "height",
                  json_at(session->plan, "height"), "timeoutSeconds", (json_int_t)timeout_seconds);
    json_object_set_new(json_object_get(fields, "browser"), "extensions",
                        extensions_for_log(session));
    if (!session_log(session, &action, fields))
        return;
    timer_start(session->deadline, timeout_seconds * 1000);
    usage_start(session->usage);
    watchdog_start(session->watchdog);
    capture_start(session->capture);
    jar_start(session->jar);
    tabs_start(session->tabs);
    clients_start(session->clients);
    takeover_start(session->takeover);
    /* The gate opens last, so that no request can leave before the rules on it are in force. */
    requests_start(session->requests);
}

void session_await(struct session *session, enum session_state during) {
    if (session->state == during)
        session->awaited++;
}

static void fail_restoring(struct session *session, const struct error *why) {
    AUTO_FREE char *message =
        memory_format("the stored profile could not be restored: %s; `vitrine "
                      "profile rollback` brings an earlier version back",
                      why->message);
    session_end(session, "launchFailed", message, NULL);
}

static void on_version(void *user, const struct cdp_message *reply) {
    struct session *session = user;
    if (!CDP_GET(reply->result, "product", session->product))
        return;
    extensions_load(session);
    session_step(session, SESSION_LAUNCHING);
}

/* Uses up one session_await, when the browser gives its version. */
static void start_browser(void *user, const struct error *failure) {
    struct session *session = user;
    struct error err;
    if (failure) {
        fail_restoring(session, failure);
    } else if (session->state >= SESSION_ENDING) {
        return;
    } else if (!extension_folder_deny_files(sandbox_handle(session->sandbox, HANDLE_PROFILE),
                                            session->plan, &err) ||
               !sandbox_release(session->sandbox, &err)) {
        session_end(session, "launchFailed", err.message, NULL);
    } else {
        tabs_launch(session->tabs);
        downloads_govern(session->downloads, NULL, true);
        cdp_call(session->pipe, NULL, "Browser.getVersion", NULL, on_version, session);
    }
}

/* From READY on, each phase leads to the next. */
static void advance(struct session *session) {
    struct error err;
    if (session->state == SESSION_STARTING) {
        start(session);
        return;
    }
    timer_start(session->deadline, LAUNCH_MS);
    session->awaited = 1;
    session->state = SESSION_STARTING;
    if (jar_restore(session->jar, &err))
        session_step(session, SESSION_STARTING);
    else
        fail_restoring(session, &err);
}

void session_step(struct session *session, enum session_state during) {
    if (session->state != during || --session->awaited)
        return;
    if (during == SESSION_ENDING) {
        finish(session);
        return;
    }
    if (during == SESSION_LAUNCHING) {
        session->state = SESSION_READY;
        timer_stop(session->deadline);
        control_send(session->control, json_pack("{ss}", "type", "ready"));
    }
    if (session->terms)
        advance(session);
}

void session_begin(struct session *session, json_t *terms) {
    if (session->terms)
        return;
    session->terms = json_incref(terms);
    session->policy = json_object_get(terms, "policy");
    json_array_extend(session->masked_parameters,
                      json_at(session->policy, "recording.maskParameters"));
    session->secrets.rules = json_object_get(session->policy, "secrets");
    session->secrets.values = json_object_get(terms, "secrets");
    if (session->state == SESSION_READY)
        advance(session);
}

static void browser_stopped(struct session *session) {
    timer_stop(session->closing);
    extension_folder_remove(&session->extensions);
    profile_save(session->profile);
    session_step(session, SESSION_ENDING);
}

static void kill_browser(void *user) {
    struct session *session = user;
    if (session->browser_alive)
        sandbox_kill(session->sandbox);
}

/* Only an orderly close writes out all of the sites' storage. */
static void last_cookies_read(void *user, const struct error *failure) {
    struct session *session = user;
    if (failure || !profile_is_written(session->profile) ||
        !cdp_call(session->pipe, NULL, "Browser.close", NULL, NULL, NULL))
        kill_browser(session);
}

static void stop_browser(void *user) {
    struct session *session = user;
    session->browser_stopping = true;
    if (!session->browser_alive) {
        browser_stopped(session);
    } else if (session->start_steady_ms) {
        timer_start(session->closing, BROWSER_CLOSE_MS);
        jar_read(session->jar, last_cookies_read, session);
    } else {
        kill_browser(session);
    }
}

static void contexts_saved(void *user) {
    struct session *session = user;
    const char *loss = contexts_unsaved(session->contexts);
    const char *cause = json_text_at(session->ending, "message");
    if (loss)
        json_put(session->ending, "message",
                 json_sprintf("%s%s%s", cause ? cause : "", cause ? "; " : "", loss));
    if (profile_is_written(session->profile))
        syncing_await_room(session->syncing, stop_browser);
    else
        stop_browser(session);
}

/* The video's last picture needed the browser. */
static void video_ended(void *user) {
    struct session *session = user;
    network_stop(session->network);
    contexts_save(session->contexts, contexts_saved, session);
}

void session_end(struct session *session, const char *reason, const char *message,
                 const char *key) {
    if (session->state >= SESSION_ENDING)
        return;
    watchdog_explain(session->watchdog, &reason, &message);
    if (syncing_blames_disk(session, reason)) {
        reason = ENDING_DISK_FULL;
        message = ENDING_DISK_FULL_MESSAGE;
    }
    session->ending = json_pack("{ss ss so* ss*}", "status", status_for(reason), "reason", reason,
                                "message", json_clean(message), "key", key);
    session->state = SESSION_ENDING;
    session->awaited = 2; /* this call, and browser_stopped */
    timer_start(session->deadline, ENDING_MS);
    control_send(session->control,
                 json_pack("{ss sO}", "type", "ending", "ending", session->ending));
    clients_hold_all(session->clients);
    takeover_stop(session->takeover);
    approvals_stop(session->approvals);
    usage_stop(session->usage);
    jar_stop(session->jar);
    downloads_stop(session->downloads);
    upload_judge_stop(session->upload_judge);
    capture_stop(session->capture, video_ended, session);
    session_step(session, SESSION_ENDING);
}

static void deadline_passed(void *user) {
    struct session *session = user;
    if (session->state == SESSION_ENDING) {
        log_error("session host: a part did not stop in time");
        finish(session);
    } else if (session->state == SESSION_RUNNING) {
        session_end(session, "timeout",
                    "the session reached its time limit; raise timeout, or limits.timeoutSeconds",
                    NULL);
    } else {
        session_end(session, "launchFailed",
                    "the browser was not ready within 60 s; the machine may be overloaded", NULL);
    }
}

void session_route(struct session *session, const struct cdp_message *event) {
    if (storage_tab_event(session->storage_tab, event) || cdp_relay_route(session->relay, event) ||
        capture_event(session->capture, event) ||
        cookie_loading_holds(session->jar, event, session_route) ||
        contexts_event(session->contexts, event) || requests_event(session->requests, event) ||
        downloads_event(session->downloads, event))
        return;
    extensions_event(session, event);
    socket_paths_event(session->socket_paths, event);
    tabs_event(session->tabs, event);
}

static void on_event(void *session, const struct cdp_message *event) {
    session_route(session, event);
}

static void on_pipe_drain(void *user) {
    clients_update_flow(((struct session *)user)->clients);
}

static void on_pipe_end(void *user) {
    struct session *session = user;
    /* While launching, the exit that follows knows more about the cause. */
    if (session->state > SESSION_LAUNCHING)
        session_end(session, "browserCrashed", "the browser stopped unexpectedly", NULL);
}

/* The sandbox and the recorder are running, and nothing of an agent or a page has been read. */
static bool confine(const struct session *session, struct error *err) {
    const int folders[] = {SESSION_FOLDER_FD, sandbox_handle(session->sandbox, HANDLE_PROFILE),
                           sandbox_handle(session->sandbox, HANDLE_DOWNLOADS),
                           sandbox_handle(session->sandbox, HANDLE_TMP),
                           session->extensions.path[0] ? session->extensions.fd : -1};
    return confine_with_network(folders, COUNT(folders),
                                sandbox_handle(session->sandbox, HANDLE_PROCESS), err);
}

static void on_sandbox_prepared(void *user) {
    struct session *session = user;
    struct error err;
    if (session->state != SESSION_LAUNCHING)
        return;
    if (!confine(session, &err)) {
        session_end(session, "launchFailed", err.message, NULL);
        return;
    }
    network_listen(session->network, sandbox_take_gate(session->sandbox));
    if (json_at(session->plan, "profile"))
        profile_restore(session->profile, start_browser);
    else
        start_browser(session, NULL);
}

static void on_sandbox_exit(void *user, const struct error *why) {
    struct session *session = user;
    session->browser_alive = false;
    if (session->browser_stopping)
        browser_stopped(session);
    else if (session->state <= SESSION_LAUNCHING)
        session_end(session, "launchFailed", why->message, NULL);
    else
        on_pipe_end(session);
}

static const char *unpack_extensions(void *user, struct error *err) {
    struct session *session = user;
    return extension_folder_make(&session->extensions, session->plan, err)
               ? session->extensions.path
               : NULL;
}

static bool launch(struct session *session, struct error *err) {
    static const struct sandbox_events sandbox_events = {on_sandbox_prepared, on_sandbox_exit,
                                                         unpack_extensions};
    static const struct cdp_pipe_events pipe_events = {on_event, on_pipe_drain, on_pipe_end};
    session->log_fd = file_open(SESSION_FOLDER_FD, BAG_ACTIONS, O_WRONLY, err);
    if (session->log_fd < 0)
        return false;
    flock(session->log_fd, LOCK_EX); /* tells the sealer that a writer is still alive */
    struct action_chain empty;
    action_chain_init(&empty);
    action_log_init(&session->log, session->log_fd, &empty);
    int cdp_fd = -1;
    /* The recorder goes first: sandbox_start gives up root, and with it the way to the program. */
    if (!capture_launch(session->capture, err))
        return false;
    session->sandbox =
        sandbox_start(session->loop, session->plan, &sandbox_events, session, &cdp_fd, err);
    if (!session->sandbox)
        return false;
    session->browser_alive = true;
    session->pipe = cdp_pipe_new(session->loop, cdp_fd, &pipe_events, session);
    session->relay = cdp_relay_new(session->pipe, commands_hooks(), session);
    return true;
}

void session_launch(struct session *session, json_t *plan) {
    if (session->state != SESSION_NEW)
        return;
    session->plan = json_incref(plan);
    session->state = SESSION_LAUNCHING;
    session->awaited = 1; /* the browser */
    struct error err;
    if (!launch(session, &err))
        session_end(session, "launchFailed", err.message, NULL);
}

void session_make_timers(struct session *session) {
    session->deadline = timer_new(session->loop, deadline_passed, session);
    session->closing = timer_new(session->loop, kill_browser, session);
    timer_start(session->deadline, LAUNCH_MS);
}
