#include "cdp/relay.h"

#include "base/memory.h"
#include "base/text.h"
#include "cdp/gather.h"

#include "cdp/backlog.h"
#include <sys/queue.h>

struct cdp_ticket {
    LIST_ENTRY(cdp_ticket) link;
    struct cdp_relay *relay;
    struct cdp_client *client; /* NULL once it has gone */
    int64_t id;
    char session[CDP_ID_SIZE], method[CDP_METHOD_SIZE];
    bool dispose_context;
};

struct cdp_client {
    struct cdp_relay *relay;
    const struct cdp_client_events *events;
    void *user;
    char root[CDP_ID_SIZE];
    struct cdp_gather incoming;
    LIST_HEAD(, cdp_ticket) tickets;
    size_t waiting;
    json_t *contexts; /* their ids, as keys */
};

struct cdp_relay {
    struct cdp_pipe *pipe;
    const struct cdp_relay_hooks *hooks;
    void *user;
    LIST_HEAD(, attachment) attachments;
    bool held;
    struct cdp_backlog backlog;
};

/* A session that a client owns. */
struct attachment {
    LIST_ENTRY(attachment) link;
    struct cdp_client *client;
    char session[CDP_ID_SIZE], parent[CDP_ID_SIZE], target[CDP_ID_SIZE];
};

struct cdp_relay *cdp_relay_new(struct cdp_pipe *pipe, const struct cdp_relay_hooks *hooks,
                                void *user) {
    struct cdp_relay *relay = memory_new(sizeof *relay);
    *relay = (struct cdp_relay){.pipe = pipe, .hooks = hooks, .user = user};
    cdp_backlog_init(&relay->backlog);
    return relay;
}

void cdp_relay_free(struct cdp_relay *relay) {
    free(relay);
}

static struct attachment *attachment_find(struct cdp_relay *relay, const char *session) {
    struct attachment *attachment;
    LIST_FOREACH (attachment, &relay->attachments, link)
        if (strcmp(attachment->session, session) == 0)
            break;
    return attachment;
}

static void attachment_add(struct cdp_client *client, const char *session, const char *parent,
                           const char *target) {
    struct attachment *attachment = memory_new(sizeof *attachment);
    attachment->client = client;
    TEXT_SET(attachment->session, session);
    TEXT_SET(attachment->parent, parent);
    TEXT_SET(attachment->target, target);
    LIST_INSERT_HEAD(&client->relay->attachments, attachment, link);
}

/* Forgets a session and those below it, whose own detachment Chromium does not always report. */
static void attachment_remove(struct cdp_relay *relay, const char *session) {
    struct attachment *gone = attachment_find(relay, session);
    if (!gone)
        return;
    LIST_REMOVE(gone, link);
    for (struct attachment *child = LIST_FIRST(&relay->attachments); child;) {
        if (strcmp(child->parent, gone->session) != 0) {
            child = LIST_NEXT(child, link);
            continue;
        }
        attachment_remove(relay, child->session);
        child = LIST_FIRST(&relay->attachments);
    }
    cdp_pipe_abandon(relay->pipe, gone->session);
    free(gone);
}

static void deliver(struct cdp_client *client, const char *method, struct cdp_message *message) {
    AUTO_BYTES struct bytes scratch = {.limit = 2 * CDP_RESULT_LIMIT};
    if (!client->relay->hooks->filter(client->relay->user, method, message, &scratch))
        return;
    struct cdp_pieces pieces;
    cdp_message_write(message, &pieces);
    client->events->on_message(client->user, pieces.parts, pieces.count);
}

static void refuse(struct cdp_client *client, const struct cdp_message *command, int code,
                   const char *why) {
    AUTO_FREE char *error = cdp_error_text(code, why);
    struct cdp_message reply = {
        .has_id = command->has_id, .id = command->id, .error = span_of(error)};
    TEXT_SET(reply.session, command->session);
    deliver(client, command->method, &reply);
}

static struct cdp_ticket *ticket_new(struct cdp_client *client, const struct cdp_message *command) {
    struct cdp_ticket *ticket = memory_new(sizeof *ticket);
    *ticket = (struct cdp_ticket){.relay = client->relay, .client = client, .id = command->id};
    TEXT_SET(ticket->session, command->session);
    TEXT_SET(ticket->method, command->method);
    LIST_INSERT_HEAD(&client->tickets, ticket, link);
    client->waiting++;
    return ticket;
}

/* Frees the ticket, and returns its client if that is still there. */
static struct cdp_client *ticket_close(struct cdp_ticket *ticket) {
    struct cdp_client *client = ticket->client;
    if (client) {
        LIST_REMOVE(ticket, link);
        client->waiting--;
    }
    free(ticket);
    return client;
}

static void forward_reply(void *user, const struct cdp_message *from_browser) {
    struct cdp_ticket ticket = *(struct cdp_ticket *)user;
    struct cdp_client *client = ticket_close(user);
    if (!client)
        return;
    struct cdp_message reply = {.has_id = true,
                                .id = ticket.id,
                                .result = from_browser->result,
                                .error = from_browser->error};
    TEXT_SET(reply.session, ticket.session);
    deliver(client, ticket.method, &reply);
}

static void context_made(void *user, const struct cdp_message *reply) {
    struct cdp_ticket *ticket = user;
    char context[CDP_ID_SIZE];
    if (!CDP_GET(reply->result, "browserContextId", context)) {
        forward_reply(ticket, reply);
        return;
    }
    if (ticket->client && ticket->dispose_context)
        json_object_set_new(ticket->client->contexts, context, json_true());
    ticket->relay->hooks->prepare_context(ticket->relay->user, context, ticket);
}

void cdp_ticket_reply(struct cdp_ticket *ticket, json_t *result, const struct error *failure) {
    AUTO_FREE char *why = failure ? memory_format("Vitrine: %s", failure->message) : NULL;
    AUTO_FREE char *error = why ? cdp_error_text(CDP_ERROR_SERVER, why) : NULL;
    AUTO_FREE char *text = result ? json_compact(result) : NULL;
    json_decref(result);
    forward_reply(ticket, &(struct cdp_message){.result = span_of(text), .error = span_of(error)});
}

static bool owns(struct cdp_client *client, const char *session) {
    const struct attachment *attachment = attachment_find(client->relay, session);
    return attachment && attachment->client == client;
}

static bool judge(const struct cdp_rule *rule, struct cdp_command *command, struct error *err) {
    struct cdp_client *client = command->client;
    const struct cdp_message *message = command->message;
    if (rule->action == CDP_REFUSE)
        return error_set(err, ERR_DENIED, "%s", rule->why);
    if (client->waiting >= CDP_MAX_WAITING)
        return error_set(err, ERR_LIMIT, "%d commands are unanswered; wait for their replies",
                         CDP_MAX_WAITING);
    if (rule->action != CDP_PASS) {
        if (message->params.len > CDP_CHECKED_LIMIT)
            return error_set(err, ERR_TOO_LARGE, "its parameters may take at most %zu MiB",
                             CDP_CHECKED_LIMIT / MIB);
        command->params = cdp_parse(message->params, err);
        if (!command->params || (rule->check && !rule->check(command->params, err)))
            return false;
    }
    const char *named = json_text_at(command->params, "sessionId");
    if (named && !owns(client, named))
        return error_set(err, ERR_NOT_FOUND, "No session with given id");
    return client->relay->hooks->admit(client->relay->user, command, err);
}

static void forward(const struct cdp_command *command) {
    struct cdp_client *client = command->client;
    struct cdp_ticket *ticket = ticket_new(client, command->message);
    struct cdp_message onward = *command->message;
    TEXT_SET(onward.session, command->session);
    bool makes_context = text_equals(onward.method, "Target.createBrowserContext");
    if (makes_context)
        ticket->dispose_context = span_equals(cdp_find(onward.params, "disposeOnDetach"), "true");
    if (text_equals(onward.method, "Target.disposeBrowserContext"))
        json_object_del(client->contexts, json_text_or(command->params, "browserContextId", ""));
    AUTO_FREE char *checked = command->params ? json_compact(command->params) : NULL;
    if (checked)
        onward.params = span_of(checked);
    struct error err;
    if (!cdp_pipe_send(client->relay->pipe, &onward, makes_context ? context_made : forward_reply,
                       ticket, &err))
        cdp_ticket_reply(ticket, NULL, &err);
}

static void handle(struct cdp_client *client, struct span text, bool oversized) {
    struct cdp_relay *relay = client->relay;
    struct cdp_message message;
    struct error err;
    bool ok = cdp_message_read_command(text, &message, &err);
    int code = ok ? CDP_ERROR_SERVER : CDP_ERROR_REQUEST;
    if (oversized)
        ok = error_set(&err, ERR_TOO_LARGE,
                       "it is larger than the limit of 100 MiB; send the data in parts");
    if (ok && relay->held && !cdp_backlog_lets_pass(message.method)) {
        if (cdp_backlog_add(&relay->backlog, client, text, &err))
            return;
        ok = false;
    }
    const char *session = message.session[0] ? message.session : client->root;
    const struct attachment *attachment = attachment_find(relay, session);
    bool owned = attachment && attachment->client == client;
    if (ok && !owned) {
        ok = error_set(&err, ERR_NOT_FOUND, "Session with given id not found.");
        code = CDP_ERROR_SESSION;
    }
    const struct cdp_rule *rule = cdp_rule_for(message.method);
    struct cdp_command command = {client, &message, session, owned ? attachment->target : "", NULL};
    ok = ok && judge(rule, &command, &err);
    if (!relay->hooks->record(relay->user, &command, ok ? NULL : &err) && ok)
        ok = error_set(&err, ERR_UNAVAILABLE, "it cannot be written to the action log");
    if (!ok) {
        /* Clients know Chromium's words for a session that has just gone, so those stay bare. */
        if (code != CDP_ERROR_SESSION)
            error_prefix(&err, "Vitrine refused %s",
                         message.method[0] ? message.method : "the message");
        refuse(client, &message, code, err.message);
    } else if (rule->action == CDP_LOCAL) {
        relay->hooks->answer(relay->user, &command, ticket_new(client, &message));
    } else {
        forward(&command);
    }
    json_decref(command.params);
}

void cdp_client_feed(struct cdp_client *client, struct span piece, bool last) {
    if (!last) {
        cdp_gather_add(&client->incoming, piece);
        return;
    }
    struct span text = cdp_gather_finish(&client->incoming, piece);
    handle(client, text, client->incoming.oversized);
    cdp_gather_reset(&client->incoming);
}

static void let_run(struct cdp_relay *relay, const char *session) {
    cdp_call(relay->pipe, session, "Runtime.runIfWaitingForDebugger", NULL, NULL, NULL);
}

void cdp_relay_hold(struct cdp_relay *relay, bool held) {
    struct attachment *attachment;
    LIST_FOREACH (attachment, &relay->attachments, link)
        if (held && !relay->held && attachment->target[0])
            let_run(relay, attachment->session);
    relay->held = held;
    for (struct cdp_waiting_command *command;
         !relay->held && (command = cdp_backlog_take(&relay->backlog)); free(command))
        handle(command->owner, command->text, false);
}

static void detach(struct cdp_relay *relay, const char *parent, const char *session) {
    cdp_call(relay->pipe, parent, "Target.detachFromTarget",
             json_pack("{ss}", "sessionId", session), NULL, NULL);
}

/* The browser's own pages have powers that no web page has, so no client gets a session on one. */
static bool adopt(struct cdp_client *client, const struct cdp_message *event) {
    char session[CDP_ID_SIZE], target[CDP_ID_SIZE], url[32] = "";
    struct span info = cdp_find(event->params, "targetInfo"), written = cdp_find(info, "url");
    if (!CDP_GET(event->params, "sessionId", session) || attachment_find(client->relay, session))
        return false;
    if (written.len > 2)
        snprintf(url, sizeof url, "%.*s", (int)written.len - 2, written.data + 1);
    if (client->relay->held || cdp_url_is_internal(url))
        let_run(client->relay, session);
    if (cdp_url_is_internal(url)) {
        detach(client->relay, event->session, session);
        return false;
    }
    CDP_GET(info, "targetId", target);
    bool is_browser = cdp_string_equals(cdp_find(info, "type"), "browser");
    attachment_add(client, session, event->session, is_browser ? "" : target);
    return true;
}

void cdp_relay_evict(struct cdp_relay *relay, const char *target) {
    struct attachment *attachment;
    LIST_FOREACH (attachment, &relay->attachments, link)
        if (text_equals(attachment->target, target))
            detach(relay, attachment->parent, attachment->session);
}

bool cdp_relay_route(struct cdp_relay *relay, const struct cdp_message *event) {
    const struct attachment *attachment = attachment_find(relay, event->session);
    if (!attachment)
        return false;
    struct cdp_client *client = attachment->client;
    if (text_equals(event->method, "Target.attachedToTarget") && !adopt(client, event))
        return true;
    char gone[CDP_ID_SIZE] = "";
    if (text_equals(event->method, "Target.detachedFromTarget") &&
        !(CDP_GET(event->params, "sessionId", gone) && owns(client, gone)))
        return true;
    struct cdp_message onward = *event;
    if (text_equals(onward.session, client->root))
        onward.session[0] = '\0';
    deliver(client, event->method, &onward);
    if (gone[0])
        attachment_remove(relay, gone);
    return true;
}

static void attached(void *user, const struct cdp_message *reply) {
    struct cdp_relay *relay = ((struct cdp_ticket *)user)->relay;
    struct cdp_client *client = ticket_close(user);
    char root[CDP_ID_SIZE];
    bool ok = CDP_GET(reply->result, "sessionId", root);
    if (!client) {
        if (ok)
            detach(relay, NULL, root);
        return;
    }
    struct error err = {ERR_UNAVAILABLE, "the browser has closed"};
    TEXT_SET(client->root, root);
    if (ok)
        attachment_add(client, root, "", "");
    client->events->on_ready(client->user, ok ? NULL : &err);
}

struct cdp_client *cdp_client_new(struct cdp_relay *relay, const struct cdp_client_events *events,
                                  void *user) {
    struct cdp_client *client = memory_new(sizeof *client);
    *client = (struct cdp_client){.relay = relay, .events = events, .user = user};
    client->incoming.buffer.limit = 100 * MIB;
    client->contexts = json_object();
    struct cdp_ticket *ticket = ticket_new(client, &(struct cdp_message){0});
    if (cdp_call(relay->pipe, NULL, "Target.attachToBrowserTarget", NULL, attached, ticket))
        return client;
    ticket_close(ticket);
    cdp_client_free(client, false);
    return NULL;
}

void cdp_client_notify(struct cdp_client *client, const char *session, const char *method,
                       const json_t *params) {
    AUTO_FREE char *text = json_compact(params);
    struct cdp_message event = {.params = span_of(text)};
    TEXT_SET(event.method, method);
    TEXT_SET(event.session, session);
    if (!session[0] || owns(client, session))
        deliver(client, method, &event);
}

void *cdp_client_user(const struct cdp_client *client) {
    return client->user;
}

void cdp_client_free(struct cdp_client *client, bool clean) {
    if (!client)
        return;
    cdp_backlog_drop(&client->relay->backlog, client);
    struct cdp_ticket *ticket;
    LIST_FOREACH (ticket, &client->tickets, link)
        ticket->client = NULL;
    if (client->root[0]) {
        attachment_remove(client->relay, client->root);
        detach(client->relay, NULL, client->root);
    }
    for (void *at = json_object_iter(client->contexts); at && clean;
         at = json_object_iter_next(client->contexts, at))
        cdp_call(client->relay->pipe, NULL, "Target.disposeBrowserContext",
                 json_pack("{ss}", "browserContextId", json_object_iter_key(at)), NULL, NULL);
    json_decref(client->contexts);
    cdp_gather_reset(&client->incoming);
    free(client);
}
