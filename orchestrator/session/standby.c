#include "orchestrator/session/standby.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/core/journal.h"
#include "orchestrator/wire/messages.h"

#define BUSY_CHECK_MS 250
#define SETTLE_CHECK_MS 10
#define STALLED_MS 60000 /* a request that has been silent for this long is no transfer */
#define MAX_REQUESTS 4096

enum stage {
    AWAKE,
    SETTLING, /* the parts have been told, and their last commands are on their way */
    FROZEN,
    THAWED, /* the browser runs again, and the parts have yet to be told */
};

struct standby {
    struct session *session;
    struct server_channel *server;
    const struct screencast *screencast;
    const struct downloads *downloads;
    const struct approvals *approvals;
    enum stage stage;
    int64_t active_steady_ms, frozen_steady_ms;
    json_t *requests; /* those under way, each with the time of its last sign of life */
    struct timer *next_step;
};

static bool is_on(const struct standby *standby) {
    const struct session *session = standby->session;
    return session->policy->limits.standby_seconds && session->state == SESSION_RUNNING;
}

static bool has_request_under_way(struct standby *standby) {
    const char *id;
    void *next;
    json_t *heard_ms;
    json_object_foreach_safe (standby->requests, next, id, heard_ms)
        if (json_integer_value(heard_ms) < clock_steady_ms() - STALLED_MS)
            json_object_del(standby->requests, id);
    return json_object_size(standby->requests) > 0;
}

static bool is_attended(const struct standby *standby) {
    const struct session *session = standby->session;
    return session_holder(session) || screencast_is_watched(standby->screencast) ||
           session_config_rerun(&session->config) == RERUN_BY_ITSELF;
}

static bool is_transferring(struct standby *standby) {
    return downloads_are_running(standby->downloads) || approvals_are_waiting(standby->approvals) ||
           has_request_under_way(standby);
}

static void announce(struct standby *standby, bool is_frozen) {
    int64_t frozen_ms = clock_steady_ms() - standby->frozen_steady_ms;
    journal_write(standby->session->journal,
                  &(struct action){"system", NULL, "sandbox", is_frozen ? "standby" : "wake"},
                  json_pack("{so*}", "frozenMs", is_frozen ? NULL : json_integer(frozen_ms)));
    server_channel_send(standby->server, MESSAGE_STANDBY, json_pack("{sb}", "frozen", is_frozen));
}

/* This may run from inside a send, so the parts, which may send too, hear of it later. */
static void thaw(void *user) {
    struct standby *standby = user;
    if (standby->stage != FROZEN)
        return;
    standby->stage = THAWED;
    sandbox_set_frozen(standby->session->sandbox, false);
    announce(standby, false);
    timer_start(standby->next_step, 0);
}

static void note_use(struct standby *standby) {
    standby->active_steady_ms = clock_steady_ms();
    thaw(standby);
    if (standby->stage == SETTLING)
        standby->stage = THAWED;
}

static void on_activity(void *user, enum activity activity) {
    if (activity != ACTIVITY_NETWORK)
        note_use(user);
}

/* A command that has not been answered is in use too, since its client waits for the page. */
static int64_t step_when_awake(struct standby *standby) {
    struct session *session = standby->session;
    if (is_attended(standby))
        standby->active_steady_ms = clock_steady_ms();
    int64_t left_ms = standby->active_steady_ms + 1000 * session->policy->limits.standby_seconds -
                      clock_steady_ms();
    if (left_ms > 0)
        return left_ms;
    if (cdp_pipe_awaits_reply(session->pipe) || is_transferring(standby))
        return BUSY_CHECK_MS;
    standby->stage = SETTLING;
    session_note_standby(session, true);
    return SETTLE_CHECK_MS;
}

static void take_step(void *user) {
    struct standby *standby = user;
    if (!is_on(standby))
        return;
    if (standby->stage == SETTLING && (is_attended(standby) || is_transferring(standby)))
        standby->stage = THAWED;
    if (standby->stage == THAWED) {
        standby->stage = AWAKE;
        standby->active_steady_ms = clock_steady_ms();
        session_note_standby(standby->session, false);
    }

    if (standby->stage == AWAKE) {
        timer_start(standby->next_step, step_when_awake(standby));
    } else if (cdp_pipe_awaits_reply(standby->session->pipe)) {
        timer_start(standby->next_step, SETTLE_CHECK_MS);
    } else {
        announce(standby, true);
        if (!is_on(standby)) /* the entry could not be written */
            return;
        standby->stage = FROZEN;
        standby->frozen_steady_ms = clock_steady_ms();
        sandbox_set_frozen(standby->session->sandbox, true);
    }
}

/* The log has the wake before the command or the viewer that caused it. */
static void on_entry_coming(void *user, const struct journal_entry *entry) {
    if (text_has_word("agent operator", entry->action->actor) &&
        !text_equals(entry->action->source, "page"))
        thaw(user);
}

/* An event stream is open for as long as its page, like a WebSocket. */
static void on_target_event(void *user, const struct target *target,
                            const struct cdp_message *event) {
    (void)target;
    struct standby *standby = user;
    char id[2 * CDP_ID_SIZE];
    if (!is_on(standby) || !text_starts(event->method, "Network.") ||
        !CDP_GET(event->params, "requestId", id))
        return;
    bool begins = text_equals(event->method, "Network.requestWillBeSent") &&
                  !cdp_string_equals(cdp_find(event->params, "type"), "EventSource") &&
                  json_object_size(standby->requests) < MAX_REQUESTS;
    if (text_starts(event->method, "Network.loadingF")) /* it has finished, or failed */
        json_object_del(standby->requests, id);
    else if (begins || json_object_get(standby->requests, id))
        json_object_set_new(standby->requests, id, json_integer(clock_steady_ms()));
}

struct standby *standby_new(struct session *session, struct server_channel *server,
                            struct tabs *tabs, const struct screencast *screencast,
                            const struct downloads *downloads, const struct approvals *approvals) {
    static const struct session_events session_events = {.on_activity = on_activity};
    static const struct journal_events journal_events = {.on_entry_coming = on_entry_coming};
    static const struct tabs_events tabs_events = {.on_target_event = on_target_event};
    struct standby *standby = memory_new(sizeof *standby);
    *standby = (struct standby){session,   server,    screencast,
                                downloads, approvals, .requests = json_object()};
    standby->next_step = timer_new(session->loop, take_step, standby);
    session_subscribe(session, &session_events, standby);
    journal_subscribe(session->journal, &journal_events, standby);
    tabs_subscribe(tabs, &tabs_events, standby);
    return standby;
}

static void start(void *user) {
    struct standby *standby = user;
    if (!is_on(standby))
        return;
    standby->active_steady_ms = clock_steady_ms();
    cdp_pipe_watch_sends(standby->session->pipe, thaw, standby);
    take_step(standby);
}

/* The video's last picture is taken after this, and needs the screencast. */
static void stop(void *user) {
    struct standby *standby = user;
    thaw(standby);
    timer_stop(standby->next_step);
    if (standby->stage != AWAKE)
        session_note_standby(standby->session, false);
}

static void destroy(void *user) {
    struct standby *standby = user;
    timer_free(standby->next_step);
    json_decref(standby->requests);
    free(standby);
}

const struct part standby_part = {.start = start, .stop = stop, .free = destroy};
