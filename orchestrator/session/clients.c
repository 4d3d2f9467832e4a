#include "orchestrator/session/clients.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "identity/policy.h"
#include "orchestrator/session/approvals.h"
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
    bool closed_cleanly; /* the last to leave */
};

size_t clients_count(const struct clients *clients) {
    size_t count = 0;
    for (size_t i = 0; i < CLIENTS_MAX; i++)
        count += clients->slots[i] != NULL;
    return count;
}

static void log_client(struct client *client, const char *type, const char *how) {
    session_log(client->clients->session, &(struct action){"agent", client->key, "relay", type},
                json_pack("{si ss*}", "client", client->number, "how", how));
}

static void close_channel(struct channel *channel, enum close_code code, const char *reason) {
    channel_send_note(channel,
                      json_pack("{ss si ss}", "type", "close", "code", code, "reason", reason));
    channel_finish(channel);
}

static void forget(struct client *client, bool clean) {
    for (size_t i = 0; i < CLIENTS_MAX; i++)
        if (client->clients->slots[i] == client)
            client->clients->slots[i] = NULL;
    cdp_client_free(client->cdp, clean);
    free(client);
}

static bool outlives_clients(const struct session *session) {
    return json_bool_or(session->terms, "session.keepAlive", false);
}

/* Not while a person has control: their work would end with the agent's patience. */
static void check_deserted(struct clients *clients) {
    struct session *session = clients->session;
    if (clients_count(clients) || !clients->last_number || takeover_holder(session->takeover))
        return;
    tabs_dismiss_dialogs(session->tabs);
    if (outlives_clients(session) || session->state != SESSION_RUNNING)
        return;
    if (clients->closed_cleanly)
        session_end(session, "clientClosed", NULL, NULL);
    else
        timer_start(clients->reconnect, RECONNECT_MS);
}

static void leave(struct client *client, const char *how) {
    struct clients *clients = client->clients;
    struct session *session = clients->session;
    bool ends = clients_count(clients) == 1 && !outlives_clients(session);
    clients->closed_cleanly = text_equals(how, "closed");
    client->channel = NULL;
    log_client(client, "client.disconnect", how);
    takeover_client_left(session->takeover, client->cdp);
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

static void on_message(void *user, const struct span *parts, size_t count) {
    struct client *client = user;
    if (!client->channel) /* it is leaving */
        return;
    client->overflowed = client->overflowed || channel_queued(client->channel) > MAX_QUEUE;
    if (client->overflowed) {
        timer_ensure(client->clients->sweep, 0); /* the relay is still using the client */
        return;
    }
    channel_send_data(client->channel, parts, count, true);
    update_flow(client);
}

static void sweep(void *user) {
    struct clients *clients = user;
    for (size_t i = 0; i < CLIENTS_MAX; i++) {
        if (clients->slots[i] && clients->slots[i]->overflowed) {
            channel_close(clients->slots[i]->channel);
            leave(clients->slots[i], "stalled");
        }
    }
}

static void on_ready(void *user, const struct error *failure) {
    struct client *client = user;
    client->accepted = !failure; /* if not, the browser has gone, and the end closes the channel */
    if (client->accepted && client->clients->session->state == SESSION_RUNNING)
        channel_send_note(client->channel, json_pack("{ss}", "type", "accepted"));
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

void clients_accept(struct clients *clients, struct channel *channel, const json_t *greeting) {
    static const struct channel_events channel_events = {on_note, on_data, update_flow, on_dropped};
    static const struct cdp_client_events cdp_events = {on_ready, on_message};
    struct session *session = clients->session;
    size_t slot = 0;
    while (slot < CLIENTS_MAX && clients->slots[slot])
        slot++;
    if (slot == CLIENTS_MAX) {
        close_channel(channel, CLOSE_BUSY, "the session has 32 clients already; close one");
        return;
    }
    struct client *client = memory_new(sizeof *client);
    if (session->state == SESSION_RUNNING)
        client->cdp = cdp_client_new(session->relay, &cdp_events, client);
    if (!client->cdp) {
        free(client);
        close_channel(channel, CLOSE_NORMAL, "the session has ended; create a new one");
        return;
    }
    client->clients = clients;
    client->channel = channel;
    client->number = ++clients->last_number;
    TEXT_SET(client->key, json_text_at(greeting, "key"));
    clients->slots[slot] = client;
    channel_hand_over(channel, &channel_events, client);
    timer_stop(clients->reconnect);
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
    struct session *session = ((struct clients *)user)->session;
    if (!takeover_holder(session->takeover))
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
