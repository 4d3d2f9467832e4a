#include "orchestrator/session/startup.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/confine.h"
#include "base/os/file.h"
#include "orchestrator/sandbox/extension_folder.h"
#include "orchestrator/wire/messages.h"
#include "recorder/evidence/bag.h"

#define PHASE_MS 60000 /* for launching, and again for starting */

struct startup {
    struct startup_needs needs;
    struct session *session;
    struct timer *deadline; /* of the present phase; while it runs, the session's time limit */
    char browser_version[128];
};

static void fail(struct startup *startup, const char *why) {
    session_end(startup->session, "launchFailed", why, NULL);
}

static void fail_restoring(struct startup *startup, const struct error *why) {
    AUTO_FREE char *message = memory_format("the stored profile could not be restored: %s; "
                                            "roll back to an earlier version",
                                            why->message);
    fail(startup, message);
}

static json_t *describe_start(const struct startup *startup) {
    const struct session *session = startup->session;
    const struct launch_settings *settings = &session->plan.settings;
    json_t *browser = json_pack(
        "{ss ss s{si si} so*}", "engine", browser_engine_names[settings->engine], "version",
        startup->browser_version, "viewport", "width", settings->viewport.width, "height",
        settings->viewport.height, "extensions", extensions_for_log(startup->needs.extensions));
    json_put(browser, "isolation", json_string(isolation_names[settings->isolation]));
    if (session->plan.vm.is_emulated)
        json_put(browser, "emulated", json_true());
    return json_pack("{ss ss sO* so sI}", "session", session_config_id(&session->config),
                     "identity", session->policy->name, "rerunOf",
                     json_at(session->config.record, "rerun.session"), "browser", browser,
                     "timeoutSeconds", (json_int_t)session->config.timeout_seconds);
}

static void run(struct startup *startup) {
    struct session *session = startup->session;
    struct action action = {"system", session_key(session), "relay", "session.start"};
    session->state = SESSION_RUNNING;
    session->start_steady_ms = clock_steady_ms();
    if (!journal_write(session->journal, &action, describe_start(startup)))
        return;
    timer_start(startup->deadline, session->config.timeout_seconds * 1000);
    parts_start(startup->needs.parts);
}

/* The browser and the config may come in either order. */
static void restore_when_ready(struct startup *startup) {
    struct session *session = startup->session;
    struct error err;
    if (session->state != SESSION_READY || !session->is_configured)
        return;
    timer_start(startup->deadline, launch_plan_patience(&session->plan, PHASE_MS));
    session_enter(session, SESSION_STARTING);
    replayer_load(startup->needs.replayer);
    if (profile_restore_state(startup->needs.profile, &err))
        session_step(session, SESSION_STARTING);
    else
        fail_restoring(startup, &err);
}

static void on_phase_done(void *user, enum session_state phase) {
    struct startup *startup = user;
    if (phase == SESSION_LAUNCHING) {
        startup->session->state = SESSION_READY;
        timer_stop(startup->deadline);
        server_channel_send(startup->needs.server, MESSAGE_READY, NULL);
        restore_when_ready(startup);
    } else if (phase == SESSION_STARTING) {
        run(startup);
    }
}

static void on_begin_message(void *user, json_t *message) {
    struct startup *startup = user;
    struct error err;
    if (startup->session->is_configured)
        return;
    if (session_configure(startup->session, message, &err))
        restore_when_ready(startup);
    else
        fail(startup, err.message);
}

/* This is the step that the launch has awaited since it began. */
static void on_browser_version(void *user, const struct cdp_message *reply) {
    struct startup *startup = user;
    if (!CDP_GET(reply->result, "product", startup->browser_version))
        return;
    extensions_load(startup->needs.extensions);
    session_step(startup->session, SESSION_LAUNCHING);
}

static void start_browser(void *user, const struct error *restore_failure) {
    struct startup *startup = user;
    struct session *session = startup->session;
    struct error err;
    if (restore_failure) {
        fail_restoring(startup, restore_failure);
        return;
    }
    if (session->state >= SESSION_ENDING)
        return;
    int profile_fd = sandbox_handle(session->sandbox, HANDLE_PROFILE);
    if (!extension_folder_deny_files(profile_fd, &session->plan, &err) ||
        !sandbox_release(session->sandbox, &err)) {
        fail(startup, err.message);
        return;
    }
    parts_launch(startup->needs.parts);
    cdp_call(session->pipe, NULL, "Browser.getVersion", NULL, on_browser_version, startup);
}

/* By now the sandbox and the recorder run, and the host has read nothing of an agent or a page. */
static bool confine(const struct startup *startup, struct error *err) {
    const struct sandbox *sandbox = startup->session->sandbox;
    const int folders[] = {SESSION_FOLDER_FD, sandbox_handle(sandbox, HANDLE_PROFILE),
                           sandbox_handle(sandbox, HANDLE_DOWNLOADS),
                           sandbox_handle(sandbox, HANDLE_TMP),
                           extensions_folder_fd(startup->needs.extensions)};
    return confine_with_network(folders, COUNT(folders), sandbox_handle(sandbox, HANDLE_PROCESS),
                                err);
}

static void on_sandbox_prepared(void *user) {
    struct startup *startup = user;
    const struct startup_needs *needs = &startup->needs;
    struct session *session = startup->session;
    struct error err;
    if (session->state != SESSION_LAUNCHING)
        return;
    if (!confine(startup, &err)) {
        fail(startup, err.message);
        return;
    }
    if (extensions_any_driven(needs->extensions))
        session_gate_add_taker(needs->gate, extension_endpoint_take, needs->endpoint);
    session_gate_listen(needs->gate, sandbox_take_gate(session->sandbox));
    if (session->plan.settings.has_profile)
        profile_restore_files(needs->profile, start_browser, startup);
    else
        start_browser(startup, NULL);
}

static const char *unpack_extensions(void *user, struct error *err) {
    return extensions_unpack(((struct startup *)user)->needs.extensions, err);
}

static void on_pipe_end(void *user) {
    struct session *session = ((struct startup *)user)->session;
    /* During the launch, the sandbox's exit follows, and knows more about the cause. */
    if (session->state > SESSION_LAUNCHING)
        session_end(session, "browserCrashed", "the browser stopped unexpectedly", NULL);
}

static void on_sandbox_exit(void *user, const struct error *why) {
    struct startup *startup = user;
    startup->session->is_browser_alive = false;
    if (startup->session->state >= SESSION_ENDING)
        shutdown_note_browser_exit(startup->needs.shutdown);
    else if (startup->session->state == SESSION_LAUNCHING)
        fail(startup, why->message);
    else
        on_pipe_end(startup);
}

static void on_sandbox_report(void *user, struct report report, bool is_from_guest) {
    sandbox_reports_take(((struct startup *)user)->needs.reports, report, is_from_guest);
}

static void on_pipe_event(void *user, const struct cdp_message *event) {
    parts_dispatch(((struct startup *)user)->needs.parts, event);
}

static void on_pipe_drain(void *user) {
    clients_update_flow(((struct startup *)user)->needs.clients);
}

static bool launch(struct startup *startup, const json_t *plan, struct error *err) {
    static const struct sandbox_events sandbox_events = {on_sandbox_prepared, on_sandbox_exit,
                                                         unpack_extensions, on_sandbox_report};
    static const struct cdp_pipe_events pipe_events = {on_pipe_event, on_pipe_drain, on_pipe_end};
    struct session *session = startup->session;
    if (!launch_plan_from_json(plan, &session->plan, err))
        return false;
    timer_start(startup->deadline, launch_plan_patience(&session->plan, PHASE_MS));
    int log_fd = file_open(SESSION_FOLDER_FD, BAG_ACTIONS, O_WRONLY, err);
    if (log_fd < 0)
        return false;
    journal_open(session->journal, log_fd);
    /* The recorder goes first, because sandbox_start gives up root, and with it perhaps the way to
     * the recorder's program. */
    if (!recording_launch(startup->needs.recording, err))
        return false;
    int cdp_fd = -1;
    session->sandbox =
        sandbox_start(session->loop, &session->plan, &sandbox_events, startup, &cdp_fd, err);
    if (!session->sandbox)
        return false;
    session->is_browser_alive = true;
    session->pipe = cdp_pipe_new(session->loop, cdp_fd, &pipe_events, startup);
    session->relay = cdp_relay_new(session->pipe, &commands_relay_hooks, startup->needs.commands);
    return true;
}

static void on_launch_message(void *user, json_t *message) {
    struct startup *startup = user;
    struct error err;
    if (startup->session->state != SESSION_NEW)
        return;
    session_enter(startup->session, SESSION_LAUNCHING);
    if (!launch(startup, json_object_get(message, "plan"), &err))
        fail(startup, err.message);
}

static void on_deadline(void *user) {
    struct startup *startup = user;
    if (startup->session->state == SESSION_RUNNING)
        session_end(startup->session, "timeout",
                    "the session reached its time limit; raise timeout, or limits.timeoutSeconds",
                    NULL);
    else
        fail(startup, "the browser was not ready in time; the machine may be overloaded");
}

/* A session that runs goes on without its server. */
static void on_server_disconnected(void *user) {
    struct session *session = ((struct startup *)user)->session;
    if (session->state < SESSION_RUNNING)
        session_end(session, "serverStopped", NULL, NULL);
}

struct startup *startup_new(struct startup_needs needs) {
    static const struct session_events session_events = {.on_phase_done = on_phase_done};
    static const struct server_channel_events server_events = {.on_disconnected =
                                                                   on_server_disconnected};
    struct startup *startup = memory_new(sizeof *startup);
    startup->needs = needs;
    startup->session = needs.session;
    startup->deadline = timer_new(needs.session->loop, on_deadline, startup);
    timer_start(startup->deadline, PHASE_MS);
    session_subscribe(needs.session, &session_events, startup);
    server_channel_subscribe(needs.server, &server_events, startup);
    server_channel_on_message(needs.server, MESSAGE_LAUNCH, on_launch_message, startup);
    server_channel_on_message(needs.server, MESSAGE_BEGIN, on_begin_message, startup);
    return startup;
}

static void stop(void *user) {
    timer_stop(((struct startup *)user)->deadline);
}

static void destroy(void *user) {
    struct startup *startup = user;
    timer_free(startup->deadline);
    free(startup);
}

const struct part startup_part = {.stop = stop, .free = destroy};
