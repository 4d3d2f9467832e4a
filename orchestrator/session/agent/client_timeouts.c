#include "orchestrator/session/agent/client_timeouts.h"

#include "base/clock.h"
#include "base/memory.h"

#define RECONNECT_MS 30000

struct client_timeouts {
    struct session *session;
    const struct server_channel *server;
    struct dialogs *dialogs;
    const struct approvals *approvals;
    const struct handoff *handoff;
    size_t clients;
    bool has_had_client;
    bool last_was_clean, last_was_for_page; /* of the last client to leave */
    int64_t active_steady_ms;
    struct timer *idle, *reconnect;
};

static void note_activity(void *user) {
    ((struct client_timeouts *)user)->active_steady_ms = clock_steady_ms();
}

void client_timeouts_note_activity(struct client_timeouts *timeouts) {
    note_activity(timeouts);
}

static bool on_command(void *user, const struct cdp_command *command, const struct error *refusal) {
    (void)refusal;
    if (!command_is(command, "Page.screencastFrameAck"))
        note_activity(user);
    return true;
}

static bool drives_itself(const struct session *session) {
    return session_config_rerun(&session->config) == RERUN_BY_ITSELF;
}

static void check_idle(void *user) {
    struct client_timeouts *timeouts = user;
    struct session *session = timeouts->session;
    if (session_holder(session) || drives_itself(session) || handoff_pending(timeouts->handoff) ||
        approvals_are_waiting(timeouts->approvals))
        note_activity(timeouts);
    int64_t left_ms = timeouts->active_steady_ms + 1000 * session->policy->limits.idle_seconds -
                      clock_steady_ms();
    if (left_ms > 0)
        timer_start(timeouts->idle, left_ms);
    else
        session_end(session, "idle",
                    "no command came within the idle limit; raise limits.idleSeconds", NULL);
}

static bool is_deserted(const struct client_timeouts *timeouts) {
    return !timeouts->clients && !session_holder(timeouts->session) &&
           !drives_itself(timeouts->session);
}

static void check_deserted(struct client_timeouts *timeouts) {
    struct session *session = timeouts->session;
    if (!timeouts->has_had_client || !is_deserted(timeouts))
        return;
    dialogs_dismiss_all(timeouts->dialogs);
    if (session_config_keeps_alive(&session->config) || session->state != SESSION_RUNNING)
        return;
    /* A client of single pages often closes one socket before it opens the next. */
    if (timeouts->last_was_clean && !timeouts->last_was_for_page)
        session_end(session, "clientClosed", NULL, NULL);
    else
        timer_start(timeouts->reconnect, RECONNECT_MS);
}

static void on_nobody_returned(void *user) {
    const struct client_timeouts *timeouts = user;
    struct session *session = timeouts->session;
    /* No client can return without a server. In both cases, `resume` starts the wait again. */
    if (session_holder(session) || !server_channel_is_connected(timeouts->server))
        return;
    if (timeouts->last_was_clean)
        session_end(session, "clientClosed", NULL, NULL);
    else
        session_end(session, "clientDropped",
                    "the last client's connection dropped, and none came within 30 s", NULL);
}

static void resume(void *user) {
    note_activity(user);
    check_deserted(user);
}

void client_timeouts_note_arrival(struct client_timeouts *timeouts) {
    timeouts->clients++;
    timeouts->has_had_client = true;
    timer_stop(timeouts->reconnect);
}

void client_timeouts_note_departure(struct client_timeouts *timeouts, bool was_clean,
                                    bool was_for_page) {
    timeouts->clients--;
    timeouts->last_was_clean = was_clean;
    timeouts->last_was_for_page = was_for_page;
    check_deserted(timeouts);
}

bool client_timeouts_is_last(const struct client_timeouts *timeouts) {
    return timeouts->clients == 1 && !session_config_keeps_alive(&timeouts->session->config);
}

static void on_dialog_opened(void *user) {
    struct client_timeouts *timeouts = user;
    if (is_deserted(timeouts))
        dialogs_dismiss_all(timeouts->dialogs);
}

static void start(void *user) {
    note_activity(user);
    check_idle(user);
}

static void stop(void *user) {
    struct client_timeouts *timeouts = user;
    timer_stop(timeouts->idle);
    timer_stop(timeouts->reconnect);
}

struct client_timeouts *client_timeouts_new(struct session *session, struct server_channel *server,
                                            struct dialogs *dialogs, struct approvals *approvals,
                                            struct handoff *handoff) {
    static const struct session_events session_events = {.on_control_changed = resume};
    static const struct server_channel_events server_events = {.on_connected = resume};
    static const struct dialogs_events dialogs_events = {.on_opened = on_dialog_opened};
    static const struct approvals_events approvals_events = {.on_changed = note_activity};
    static const struct handoff_events handoff_events = {.on_changed = note_activity};
    struct client_timeouts *timeouts = memory_new(sizeof *timeouts);
    *timeouts = (struct client_timeouts){session, server, dialogs, approvals, .handoff = handoff};
    timeouts->idle = timer_new(session->loop, check_idle, timeouts);
    timeouts->reconnect = timer_new(session->loop, on_nobody_returned, timeouts);
    session_subscribe(session, &session_events, timeouts);
    server_channel_subscribe(server, &server_events, timeouts);
    dialogs_subscribe(dialogs, &dialogs_events, timeouts);
    approvals_subscribe(approvals, &approvals_events, timeouts);
    handoff_subscribe(handoff, &handoff_events, timeouts);
    return timeouts;
}

static void destroy(void *user) {
    struct client_timeouts *timeouts = user;
    timer_free(timeouts->idle);
    timer_free(timeouts->reconnect);
    free(timeouts);
}

const struct part client_timeouts_part = {.start = start, .stop = stop, .free = destroy};
const struct command_handler client_timeouts_commands = {.on_command = on_command};
