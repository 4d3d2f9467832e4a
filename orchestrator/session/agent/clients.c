#include "orchestrator/session/agent/clients.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/agent/discovery_client.h"
#include "orchestrator/wire/messages.h"

#define MAX_CLIENTS 32
/* Past the first, a client's commands are not read. Events come all the same, and the browser's
 * pipe cannot wait for one client, so past the second that client is disconnected. */
#define PAUSE_QUEUE (16 * MIB)
#define MAX_QUEUE (256 * MIB)

enum close_code { CLOSE_NORMAL = 1000, CLOSE_POLICY = 1008, CLOSE_ERROR = 1011, CLOSE_BUSY = 1013 };

struct client {
    struct command_sender sender; /* first, as core/command_handler.h requires */
    struct clients *clients;
    struct channel *channel;
    struct cdp_client *cdp;
    char extension[TEXT_NAME_SIZE]; /* its name, if it dialled from inside the browser */
    json_t *discovery;              /* the command, if it stands for a discovery request */
    bool is_accepted, is_for_page;
    bool keeps_session_alive;
    const char *leaving; /* how it leaves, while the relay is still using it */
    bool wants_downloads;
    char downloads_session[CDP_ID_SIZE]; /* where it asked for the events about downloads */
};

struct clients {
    struct session *session;
    const struct tabs *tabs;
    struct downloads *downloads;
    struct handoff *handoff;
    struct client_timeouts *timeouts;
    struct client *slots[MAX_CLIENTS];
    int last_number;
    struct timer *sweep;
};

static void log_client(struct client *client, const char *type, const char *how) {
    journal_write(client->clients->session->journal,
                  &(struct action){"agent", client->sender.key, "relay", type},
                  json_pack("{si ss* ss*}", "client", client->sender.number, "how", how,
                            "extension", client->extension[0] ? client->extension : NULL));
}

static json_t *close_message(enum close_code code, const char *reason) {
    return json_pack("{ss si ss}", "type", MESSAGE_CLOSE, "code", code, "reason", reason);
}

static void close_channel(struct channel *channel, enum close_code code, const char *reason) {
    channel_send_note(channel, close_message(code, reason));
    channel_finish(channel);
}

static void client_free(struct client *client, bool disposes_contexts) {
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        if (client->clients->slots[i] == client)
            client->clients->slots[i] = NULL;
    cdp_client_free(client->cdp, disposes_contexts);
    json_decref(client->discovery);
    free(client);
}

/* Its channel is closed already. */
static void leave(struct client *client, const char *how) {
    struct clients *clients = client->clients;
    client->channel = NULL;
    log_client(client, "client.disconnect", how);
    handoff_note_client_left(clients->handoff, client->cdp);
    bool is_in_use = session_holder(clients->session) != NULL;
    if (!client->keeps_session_alive) {
        client_free(client, text_equals(how, "closed") && !is_in_use);
        return;
    }
    bool is_clean = text_equals(how, "closed") || text_equals(how, "pageClosed");
    bool is_for_page = client->is_for_page;
    /* Tabs that are about to go with the browser stay for the video's last picture. */
    client_free(client, is_clean && !is_in_use && !client_timeouts_is_last(clients->timeouts));
    client_timeouts_note_departure(clients->timeouts, is_clean, is_for_page);
}

static void update_flow(void *user) {
    struct client *client = user;
    channel_pause(client->channel,
                  channel_queued(client->channel) > PAUSE_QUEUE ||
                      cdp_pipe_queued(client->clients->session->pipe) > PAUSE_QUEUE);
}

void clients_update_flow(struct clients *clients) {
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        if (clients->slots[i])
            update_flow(clients->slots[i]);
}

/* Takes `last_message`, which may be NULL. The client leaves once the relay is done with it. */
static void dismiss(struct client *client, const char *how, json_t *last_message) {
    if (last_message)
        channel_send_note(client->channel, last_message);
    client->leaving = how;
    timer_ensure(client->clients->sweep, 0);
}

static void on_sweep_due(void *user) {
    struct clients *clients = user;
    for (size_t i = 0; i < MAX_CLIENTS; i++) {
        struct client *client = clients->slots[i];
        if (!client || !client->leaving)
            continue;
        if (text_equals(client->leaving, "stalled"))
            channel_close(client->channel);
        else
            channel_finish(client->channel);
        leave(client, client->leaving);
    }
}

static void on_cdp_message(void *user, const struct span *parts, size_t count) {
    struct client *client = user;
    if (!client->channel || client->leaving)
        return;
    if (client->discovery) {
        json_t *reply =
            discovery_client_answer(client->clients->tabs, client->discovery, parts, count);
        if (reply)
            dismiss(client, "answered", reply);
    } else if (channel_queued(client->channel) > MAX_QUEUE) {
        dismiss(client, "stalled", NULL);
    } else {
        channel_send_data(client->channel, parts, count, true);
        update_flow(client);
    }
}

/* When the session ends, its pages go first, and the client is given the session's reason instead.
 */
static void on_page_gone(void *user) {
    struct client *client = user;
    if (!client->leaving && client->clients->session->state == SESSION_RUNNING)
        dismiss(client, "pageClosed", close_message(CLOSE_NORMAL, "pageClosed"));
}

static void count_in(struct client *client) {
    if (client->extension[0] || client->keeps_session_alive)
        return;
    client->keeps_session_alive = true;
    client_timeouts_note_arrival(client->clients->timeouts);
}

/* If the browser has gone, the session's end closes the channel. */
static void on_ready(void *user, const struct error *failure) {
    struct client *client = user;
    client->is_accepted = !failure;
    if (client->clients->session->state != SESSION_RUNNING)
        return;
    if (failure) {
        if (failure->kind == ERR_NOT_FOUND)
            dismiss(client, "noSuchPage", close_message(CLOSE_POLICY, failure->message));
    } else if (client->discovery) {
        discovery_client_run(client->discovery, client->cdp);
    } else {
        count_in(client);
        channel_send_note(client->channel, json_pack("{ss}", "type", MESSAGE_ACCEPTED));
    }
}

static void on_data(void *user, struct span piece, bool last) {
    struct client *client = user;
    if (!client->is_accepted || client->clients->session->state != SESSION_RUNNING)
        return;
    cdp_client_feed(client->cdp, piece, last);
    update_flow(client);
}

static void on_channel_message(void *user, const char *type, json_t *message) {
    (void)message;
    struct client *client = user;
    if (!text_equals(type, MESSAGE_CLOSED))
        return;
    channel_close(client->channel);
    leave(client, "closed");
}

static void on_dropped(void *user) {
    leave(user, "dropped");
}

static const char *target_of_page(const struct clients *clients, const char *page) {
    const struct target *shown = tabs_shown(clients->tabs);
    return shown && text_equals(page, "current") ? shown->id : page;
}

void clients_accept(struct clients *clients, struct channel *channel, const json_t *greeting) {
    static const struct channel_events channel_events = {on_channel_message, on_data, update_flow,
                                                         on_dropped};
    static const struct cdp_client_events cdp_events = {on_ready, on_cdp_message, on_page_gone};
    struct session *session = clients->session;
    bool is_tools = json_bool_or(greeting, "tools", false);
    if (session->policy && !session->policy->cdp.allow && !is_tools) {
        close_channel(channel, CLOSE_POLICY, POLICY_NO_CDP);
        return;
    }
    size_t slot = 0;
    while (slot < MAX_CLIENTS && clients->slots[slot])
        slot++;
    if (slot == MAX_CLIENTS) {
        close_channel(channel, CLOSE_BUSY, "the session has 32 clients already; close one");
        return;
    }
    struct client *client = memory_new(sizeof *client);
    const char *page = json_text_at(greeting, "page");
    if (session->state == SESSION_RUNNING)
        client->cdp =
            cdp_client_new(session->relay, target_of_page(clients, page), &cdp_events, client);
    if (!client->cdp) {
        free(client);
        close_channel(channel, CLOSE_NORMAL, "the session has ended; create a new one");
        return;
    }
    client->sender.number = ++clients->last_number;
    TEXT_SET(client->sender.key, json_text_at(greeting, "key"));
    client->sender.is_tools = is_tools;
    client->clients = clients;
    client->channel = channel;
    client->discovery = json_incref(json_object_get(greeting, "errand"));
    client->is_for_page = page != NULL;
    TEXT_SET(client->extension, json_text_at(greeting, "extension"));
    clients->slots[slot] = client;
    channel_hand_over(channel, &channel_events, client);
    /* A client of one page counts only once that page has been found. */
    if (!page && !client->discovery)
        count_in(client);
    client_timeouts_note_activity(clients->timeouts);
    log_client(client, "client.connect", NULL);
}

static void on_greeting(void *user, struct channel *channel, const json_t *greeting) {
    clients_accept(user, channel, greeting);
}

void clients_notify_tools(struct clients *clients, const json_t *notice) {
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        if (clients->slots[i] && clients->slots[i]->sender.is_tools)
            cdp_client_notify(clients->slots[i]->cdp, "", "Vitrine.notice", notice);
}

static void on_download_progress(void *user, const char *method, const json_t *params) {
    struct clients *clients = user;
    for (size_t i = 0; i < MAX_CLIENTS; i++) {
        struct client *client = clients->slots[i];
        if (client && client->wants_downloads)
            cdp_client_notify(client->cdp, client->downloads_session, method, params);
    }
}

/* The command's path is ignored, because it names a folder on the client's machine. */
static bool answer(void *user, const struct cdp_command *command, struct cdp_ticket *ticket) {
    struct clients *clients = user;
    if (command_is(command, "Browser.setDownloadBehavior")) {
        struct client *client = cdp_client_user(command->client);
        downloads_set_allowed(clients->downloads, json_text_at(command->params, "browserContextId"),
                              !text_equals(json_text_at(command->params, "behavior"), "deny"));
        client->wants_downloads |= json_bool_or(command->params, "eventsEnabled", false);
        TEXT_SET(client->downloads_session, command->message->session);
    } else if (!command_is(command, "Page.setDownloadBehavior")) {
        return false;
    }
    cdp_ticket_reply(ticket, NULL, NULL);
    return true;
}

static void hold_all(void *user) {
    struct clients *clients = user;
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        if (clients->slots[i])
            channel_send_note(clients->slots[i]->channel, json_pack("{ss}", "type", MESSAGE_HOLD));
}

static void close_all(void *user) {
    struct clients *clients = user;
    bool has_failed = text_equals(session_end_status(clients->session), "ERROR");
    for (size_t i = 0; i < MAX_CLIENTS; i++) {
        struct client *client = clients->slots[i];
        if (!client)
            continue;
        close_channel(client->channel, has_failed ? CLOSE_ERROR : CLOSE_NORMAL,
                      clients->session->ending.reason);
        client_free(client, false);
    }
}

struct clients *clients_new(struct session *session, struct server_channel *server,
                            const struct tabs *tabs, struct downloads *downloads,
                            struct handoff *handoff, struct client_timeouts *timeouts) {
    static const struct downloads_events events = {.on_progress = on_download_progress};
    struct clients *clients = memory_new(sizeof *clients);
    *clients = (struct clients){session, tabs, downloads, handoff, .timeouts = timeouts};
    clients->sweep = timer_new(session->loop, on_sweep_due, clients);
    downloads_subscribe(downloads, &events, clients);
    server_channel_on_greeting(server, MESSAGE_CLIENT, on_greeting, clients);
    return clients;
}

static void destroy(void *user) {
    struct clients *clients = user;
    timer_free(clients->sweep);
    free(clients);
}

const struct part clients_part = {.stop = hold_all, .close = close_all, .free = destroy};
const struct command_handler clients_commands = {.answer = answer};
