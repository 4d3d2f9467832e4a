#include "orchestrator/session/clients.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "identity/policy/policy.h"
#include "orchestrator/session/approvals.h"
#include "orchestrator/session/control.h"
#include "orchestrator/session/errands.h"
#include "orchestrator/session/tabs.h"
#include "orchestrator/session/takeover.h"

#define RECONNECT_MS 30000
/* Past the first, a client's commands are not read. Events come all the same, and the browser's
 * pipe cannot wait for one client, so past the second that client is disconnected. */
#define PAUSE_QUEUE (16 * MIB)
#define MAX_QUEUE (256 * MIB)

enum close_code { CLOSE_NORMAL = 1000, CLOSE_POLICY = 1008, CLOSE_ERROR = 1011, CLOSE_BUSY = 1013 };

struct clients {
    struct session *session;
    struct client *slots[CLIENTS_MAX];
    int last_number;
    int64_t active_steady_ms;
    struct timer *idle, *reconnect, *sweep;
    bool has_had_client;
    bool closed_cleanly, was_for_page; /* the last to leave */
};

size_t clients_count(const struct clients *clients) {
    size_t count = 0;
    for (size_t i = 0; i < CLIENTS_MAX; i++)
        count += clients->slots[i] && clients->slots[i]->counts;
    return count;
}

static void log_client(struct client *client, const char *type, const char *how) {
    session_log(client->clients->session, &(struct action){"agent", client->key, "relay", type},
                json_pack("{si ss* ss*}", "client", client->number, "how", how, "extension",
                          client->extension[0] ? client->extension : NULL));
}

static json_t *closing_note(enum close_code code, const char *reason) {
    return json_pack("{ss si ss}", "type", "close", "code", code, "reason", reason);
}

static void close_channel(struct channel *channel, enum close_code code, const char *reason) {
    channel_send_note(channel, closing_note(code, reason));
    channel_finish(channel);
}

static void forget(struct client *client, bool clean) {
    for (size_t i = 0; i < CLIENTS_MAX; i++)
        if (client->clients->slots[i] == client)
            client->clients->slots[i] = NULL;
    cdp_client_free(client->cdp, clean);
    json_decref(client->errand);
    free(client);
}

static bool outlives_clients(const struct session *session) {
    return json_bool_or(session->terms, "session.keepAlive", false);
}

/* Not while a person has control: their work would end with the agent's patience. A client of
 * single pages often closes one socket before it opens the next. */
static void check_deserted(struct clients *clients) {
    struct session *session = clients->session;
    if (clients_count(clients) || !clients->has_had_client || takeover_holder(session->takeover))
        return;
    tabs_dismiss_dialogs(session->tabs);
    if (outlives_clients(session) || session->state != SESSION_RUNNING)
        return;
    if (clients->closed_cleanly && !clients->was_for_page)
        session_end(session, "clientClosed", NULL, NULL);
    else
        timer_start(clients->reconnect, RECONNECT_MS);
}

static void leave(struct client *client, const char *how) {
    struct clients *clients = client->clients;
    struct session *session = clients->session;
    client->channel = NULL;
    log_client(client, "client.disconnect", how);
    takeover_client_left(session->takeover, client->cdp);
    if (!client->counts) {
        forget(client, text_equals(how, "closed") && !takeover_holder(session->takeover));
        return;
    }
    bool ends = clients_count(clients) == 1 && !outlives_clients(session);
    clients->closed_cleanly = text_equals(how, "closed") || text_equals(how, "pageClosed");
    clients->was_for_page = client->is_for_page;
    /* Tabs that are about to go with the browser stay for the video's last picture. */
    forget(client, clients->closed_cleanly && !ends && !takeover_holder(session->takeover));
    check_deserted(clients);
}

void clients_resume(struct clients *clients) {
    clients_note_activity(clients);
    check_deserted(clients);
}

static void update_flow(void *user) {
    struct client *client = user;
    channel_pause(client->channel,
                  channel_queued(client->channel) > PAUSE_QUEUE ||
                      cdp_pipe_queued(client->clients->session->pipe) > PAUSE_QUEUE);
}

void clients_update_flow(struct clients *clients) {
    for (size_t i = 0; i < CLIENTS_MAX; i++)
        if (clients->slots[i])
            update_flow(clients->slots[i]);
}

/* Sends `last_note`, which it takes, and has the client leave once the relay is done with it. */
static void dismiss(struct client *client, const char *how, json_t *last_note) {
    if (last_note)
        channel_send_note(client->channel, last_note);
    client->leaving = how;
    timer_ensure(client->clients->sweep, 0);
}

static void sweep(void *user) {
    struct clients *clients = user;
    for (size_t i = 0; i < CLIENTS_MAX; i++) {
        struct client *client = clients->slots[i];
        if (!client || !client->leaving)
            continue;
        (text_equals(client->leaving, "stalled") ? channel_close : channel_finish)(client->channel);
        leave(client, client->leaving);
    }
}

static void on_message(void *user, const struct span *parts, size_t count) {
    struct client *client = user;
    if (!client->channel || client->leaving)
        return;
    if (client->errand) {
        json_t *answer = errand_answer(client->clients->session, client->errand, parts, count);
        if (answer)
            dismiss(client, "answered", answer);
    } else if (channel_queued(client->channel) > MAX_QUEUE) {
        dismiss(client, "stalled", NULL);
    } else {
        channel_send_data(client->channel, parts, count, true);
        update_flow(client);
    }
}

/* When the session ends, its pages go first, and its own reason is the one to give. */
static void on_page_gone(void *user) {
    struct client *client = user;
    if (!client->leaving && client->clients->session->state == SESSION_RUNNING)
        dismiss(client, "pageClosed", closing_note(CLOSE_NORMAL, "pageClosed"));
}

static void count_in(struct client *client) {
    if (client->extension[0])
        return;
    client->counts = client->clients->has_had_client = true;
    timer_stop(client->clients->reconnect);
}

/* If the browser has gone, the session's end closes the channel. */
static void on_ready(void *user, const struct error *failure) {
    struct client *client = user;
    client->accepted = !failure;
    if (client->clients->session->state != SESSION_RUNNING)
        return;
    if (failure) {
        if (failure->kind == ERR_NOT_FOUND)
            dismiss(client, "noSuchPage", closing_note(CLOSE_POLICY, failure->message));
    } else if (client->errand) {
        errand_run(client->errand, client->cdp);
    } else {
        count_in(client);
        channel_send_note(client->channel, json_pack("{ss}", "type", "accepted"));
    }
}

static void on_data(void *user, struct span piece, bool last) {
    struct client *client = user;
    if (!client->accepted || client->clients->session->state != SESSION_RUNNING)
        return;
    cdp_client_feed(client->cdp, piece, last);
    update_flow(client);
}

static void on_note(void *user, const char *type, json_t *note) {
    (void)note;
    struct client *client = user;
    if (!text_equals(type, "closed"))
        return;
    channel_close(client->channel);
    leave(client, "closed");
}

static void on_dropped(void *user) {
    leave(user, "dropped");
}

static const char *find_page(const struct session *session, const char *page) {
    const char *shown = text_equals(page, "current") ? tabs_target(session->tabs, 0) : NULL;
    return shown ? shown : page;
}

void clients_accept(struct clients *clients, struct channel *channel, const json_t *greeting) {
    static const struct channel_events channel_events = {on_note, on_data, update_flow, on_dropped};
    static const struct cdp_client_events cdp_events = {on_ready, on_message, on_page_gone};
    struct session *session = clients->session;
    size_t slot = 0;
    while (slot < CLIENTS_MAX && clients->slots[slot])
        slot++;
    if (slot == CLIENTS_MAX) {
        close_channel(channel, CLOSE_BUSY, "the session has 32 clients already; close one");
        return;
    }
    struct client *client = memory_new(sizeof *client);
    const char *page = json_text_at(greeting, "page");
    if (session->state == SESSION_RUNNING)
        client->cdp = cdp_client_new(session->relay, find_page(session, page), &cdp_events, client);
    if (!client->cdp) {
        free(client);
        close_channel(channel, CLOSE_NORMAL, "the session has ended; create a new one");
        return;
    }
    client->clients = clients;
    client->channel = channel;
    client->number = ++clients->last_number;
    TEXT_SET(client->key, json_text_at(greeting, "key"));
    client->errand = json_incref(json_object_get(greeting, "errand"));
    client->is_for_page = page != NULL;
    TEXT_SET(client->extension, json_text_or(greeting, "extension", ""));
    clients->slots[slot] = client;
    channel_hand_over(channel, &channel_events, client);
    if (!page && !client->errand)
        count_in(client);
    clients_note_activity(clients);
    log_client(client, "client.connect", NULL);
}

void clients_tell_download(struct clients *clients, const char *method, const json_t *params) {
    for (size_t i = 0; i < CLIENTS_MAX; i++) {
        struct client *client = clients->slots[i];
        if (client && client->wants_downloads)
            cdp_client_notify(client->cdp, client->downloads_session, method, params);
    }
}

void clients_note_activity(struct clients *clients) {
    clients->active_steady_ms = clock_steady_ms();
}

static void check_idle(void *user) {
    struct clients *clients = user;
    int64_t limit_ms =
        1000 * json_int_or(clients->session->policy, "limits.idleSeconds", POLICY_IDLE_SECONDS);
    if (takeover_keeps_session(clients->session->takeover) ||
        approvals_waiting(clients->session->approvals))
        clients_note_activity(clients);
    int64_t left_ms = clients->active_steady_ms + limit_ms - clock_steady_ms();
    if (left_ms > 0)
        timer_start(clients->idle, left_ms);
    else
        session_end(clients->session, "idle",
                    "no command came within the idle limit; raise limits.idleSeconds", NULL);
}

static void nobody_returned(void *user) {
    const struct clients *clients = user;
    struct session *session = clients->session;
    if (takeover_holder(session->takeover) || !control_has_server(session->control))
        return; /* clients_resume starts the wait again */
    if (clients->closed_cleanly)
        session_end(session, "clientClosed", NULL, NULL);
    else
        session_end(session, "clientDropped",
                    "the last client's connection dropped, and none came within 30 s", NULL);
}

void clients_start(struct clients *clients) {
    clients_note_activity(clients);
    check_idle(clients);
}

void clients_hold_all(struct clients *clients) {
    timer_stop(clients->idle);
    timer_stop(clients->reconnect);
    for (size_t i = 0; i < CLIENTS_MAX; i++)
        if (clients->slots[i])
            channel_send_note(clients->slots[i]->channel, json_pack("{ss}", "type", "hold"));
}

void clients_close_all(struct clients *clients) {
    const json_t *ending = clients->session->ending;
    bool failed = text_equals(json_text_at(ending, "status"), "ERROR");
    for (size_t i = 0; i < CLIENTS_MAX; i++) {
        struct client *client = clients->slots[i];
        if (!client)
            continue;
        close_channel(client->channel, failed ? CLOSE_ERROR : CLOSE_NORMAL,
                      json_text_at(ending, "reason"));
        forget(client, false);
    }
}

struct clients *clients_new(struct session *session) {
    struct clients *clients = memory_new(sizeof *clients);
    clients->session = session;
    clients->idle = timer_new(session->loop, check_idle, clients);
    clients->reconnect = timer_new(session->loop, nobody_returned, clients);
    clients->sweep = timer_new(session->loop, sweep, clients);
    return clients;
}

void clients_free(struct clients *clients) {
    timer_free(clients->idle);
    timer_free(clients->reconnect);
    timer_free(clients->sweep);
    free(clients);
}
