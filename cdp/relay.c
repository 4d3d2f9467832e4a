#include "cdp/relay.h"

#include "base/memory.h"
#include "base/text.h"
#include "cdp/relay_state.h"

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

void relay_deliver(struct cdp_client *client, const char *method, struct cdp_message *message) {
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
    relay_deliver(client, command->method, &reply);
}

struct cdp_ticket *relay_ticket_new(struct cdp_client *client, const struct cdp_message *command) {
    struct cdp_ticket *ticket = memory_new(sizeof *ticket);
    *ticket = (struct cdp_ticket){.relay = client->relay, .client = client, .id = command->id};
    TEXT_SET(ticket->session, command->session);
    TEXT_SET(ticket->method, command->method);
    LIST_INSERT_HEAD(&client->tickets, ticket, link);
    client->waiting++;
    return ticket;
}

struct cdp_client *relay_ticket_close(struct cdp_ticket *ticket) {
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
    struct cdp_client *client = relay_ticket_close(user);
    if (!client)
        return;
    struct cdp_message reply = {.has_id = true,
                                .id = ticket.id,
                                .result = from_browser->result,
                                .error = from_browser->error};
    TEXT_SET(reply.session, ticket.session);
    relay_deliver(client, ticket.method, &reply);
}

void cdp_ticket_forward(struct cdp_ticket *ticket, const struct cdp_message *reply) {
    forward_reply(ticket, reply);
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

struct disposal {
    struct cdp_pipe *pipe;
    struct cdp_ticket *ticket;
    char context[CDP_ID_SIZE];
};

static void dispose(void *user) {
    AUTO_FREE struct disposal *disposal = user;
    if (!cdp_call(disposal->pipe, NULL, "Target.disposeBrowserContext",
                  json_pack("{ss}", "browserContextId", disposal->context),
                  disposal->ticket ? forward_reply : NULL, disposal->ticket) &&
        disposal->ticket)
        cdp_ticket_reply(disposal->ticket, NULL,
                         &(struct error){ERR_UNAVAILABLE, "the browser has closed"});
}

void relay_dispose_context(struct cdp_relay *relay, const char *context,
                           struct cdp_ticket *ticket) {
    struct disposal *disposal = memory_new(sizeof *disposal);
    *disposal = (struct disposal){relay->pipe, ticket, ""};
    TEXT_SET(disposal->context, context);
    relay->hooks->close_context(relay->user, disposal->context, dispose, disposal);
}

void cdp_ticket_send(struct cdp_ticket *ticket, const char *session, struct span params) {
    struct cdp_message onward = {.params = params};
    struct error err;
    TEXT_SET(onward.method, ticket->method);
    TEXT_SET(onward.session, session);
    if (!cdp_pipe_send(ticket->relay->pipe, &onward, forward_reply, ticket, &err))
        cdp_ticket_reply(ticket, NULL, &err);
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
    if (named && !attachment_is_of(client, named))
        return error_set(err, ERR_NOT_FOUND, "No session with given id");
    return client->relay->hooks->admit(client->relay->user, command, err);
}

static void forward(const struct cdp_command *command) {
    struct cdp_client *client = command->client;
    struct cdp_ticket *ticket = relay_ticket_new(client, command->message);
    struct cdp_message onward = *command->message;
    TEXT_SET(onward.session, command->session);
    bool makes_context = text_equals(onward.method, "Target.createBrowserContext");
    if (makes_context)
        ticket->dispose_context = span_equals(cdp_find(onward.params, "disposeOnDetach"), "true");
    const char *context = json_text_at(command->params, "browserContextId");
    if (text_equals(onward.method, "Target.disposeBrowserContext") && text_is_name(context ?: "")) {
        json_object_del(client->contexts, context);
        relay_dispose_context(client->relay, context, ticket);
        return;
    }
    AUTO_FREE char *checked = command->params ? json_compact(command->params) : NULL;
    if (checked)
        onward.params = span_of(checked);
    struct error err;
    if (!cdp_pipe_send(client->relay->pipe, &onward, makes_context ? context_made : forward_reply,
                       ticket, &err))
        cdp_ticket_reply(ticket, NULL, &err);
    else if (text_equals(onward.method, "Runtime.runIfWaitingForDebugger"))
        attachment_note_run(client->relay, command->session);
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
    } else if (rule->action == CDP_LOCAL || relay->hooks->diverts(relay->user, &command)) {
        relay->hooks->answer(relay->user, &command, relay_ticket_new(client, &message));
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

void cdp_relay_hold(struct cdp_relay *relay, bool held) {
    if (held && !relay->held)
        attachments_let_run(relay);
    relay->held = held;
    for (struct cdp_waiting_command *command;
         !relay->held && (command = cdp_backlog_take(&relay->backlog)); free(command))
        handle(command->owner, command->text, false);
}

void cdp_client_notify(struct cdp_client *client, const char *session, const char *method,
                       const json_t *params) {
    AUTO_FREE char *text = json_compact(params);
    struct cdp_message event = {.params = span_of(text)};
    TEXT_SET(event.method, method);
    TEXT_SET(event.session, session);
    if (!session[0] || attachment_is_of(client, session))
        relay_deliver(client, method, &event);
}

void *cdp_client_user(const struct cdp_client *client) {
    return client->user;
}
