#include "cdp/relay.h"

#include "base/memory.h"
#include "base/text.h"
#include "cdp/attachments.h"
#include "cdp/backlog.h"
#include "cdp/gather.h"

struct cdp_relay {
    struct cdp_pipe *pipe;
    const struct cdp_relay_hooks *hooks;
    void *user;
    struct attachments attachments;
    bool held;
    struct cdp_backlog backlog;
};

struct cdp_client {
    struct cdp_relay *relay;
    const struct cdp_client_events *events;
    void *user;
    char top[CDP_ID_SIZE];  /* its session on the browser */
    char root[CDP_ID_SIZE]; /* the session that it sees as the root: `top`, or that on `page` */
    char page[CDP_ID_SIZE]; /* the target, if it has asked for one alone */
    struct cdp_gather incoming;
    struct cdp_tickets tickets;
    json_t *contexts; /* as keys, the ids of those that it made with disposeOnDetach */
};

/* A command of the relay's own, whose reply matters even if the client has gone meanwhile. */
struct relay_call {
    struct cdp_relay *relay;
    struct cdp_ticket *ticket;
    bool dispose_on_detach;
    char context[CDP_ID_SIZE];
};

static const struct error browser_closed = {ERR_UNAVAILABLE, "the browser has closed"};

static struct relay_call *relay_call_new(struct cdp_relay *relay, struct cdp_ticket *ticket) {
    struct relay_call *call = memory_new(sizeof *call);
    *call = (struct relay_call){.relay = relay, .ticket = ticket};
    return call;
}

struct cdp_relay *cdp_relay_new(struct cdp_pipe *pipe, const struct cdp_relay_hooks *hooks,
                                void *user) {
    struct cdp_relay *relay = memory_new(sizeof *relay);
    *relay =
        (struct cdp_relay){.pipe = pipe, .hooks = hooks, .user = user, .attachments.pipe = pipe};
    cdp_backlog_init(&relay->backlog);
    return relay;
}

void cdp_relay_free(struct cdp_relay *relay) {
    free(relay);
}

static bool owns(struct cdp_client *client, const char *session) {
    return attachments_find(&client->relay->attachments, client, session) != NULL;
}

static void deliver(void *user, const char *method, struct cdp_message *message) {
    struct cdp_client *client = user;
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

static void on_context_created(void *user, const struct cdp_message *reply) {
    AUTO_FREE struct relay_call *call = user;
    struct cdp_client *client = cdp_ticket_owner(call->ticket);
    if (!CDP_GET(reply->result, "browserContextId", call->context)) {
        cdp_ticket_forward(call->ticket, reply);
        return;
    }
    if (client && call->dispose_on_detach)
        json_object_set_new(client->contexts, call->context, json_true());
    call->relay->hooks->prepare_context(call->relay->user, call->context, call->ticket);
}

static void on_context_closed(void *user) {
    AUTO_FREE struct relay_call *call = user;
    bool sent = cdp_call(call->relay->pipe, NULL, "Target.disposeBrowserContext",
                         json_pack("{ss}", "browserContextId", call->context),
                         call->ticket ? cdp_ticket_on_reply : NULL, call->ticket);
    if (!sent && call->ticket)
        cdp_ticket_reply(call->ticket, NULL, &browser_closed);
}

/* Answers `ticket`, which may be NULL. */
static void dispose_context(struct cdp_relay *relay, const char *context,
                            struct cdp_ticket *ticket) {
    struct relay_call *call = relay_call_new(relay, ticket);
    TEXT_SET(call->context, context);
    relay->hooks->close_context(relay->user, call->context, on_context_closed, call);
}

static bool judge(const struct cdp_rule *rule, struct cdp_command *command, struct error *err) {
    struct cdp_client *client = command->client;
    const struct cdp_message *message = command->message;
    if (rule->action == CDP_REFUSE)
        return error_set(err, ERR_DENIED, "%s", rule->why);
    if (client->tickets.count >= CDP_MAX_WAITING)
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
    struct cdp_relay *relay = client->relay;
    struct cdp_ticket *ticket = cdp_ticket_new(&client->tickets, command->message);
    struct cdp_message onward = *command->message;
    TEXT_SET(onward.session, command->session);
    const char *context = json_text_at(command->params, "browserContextId");
    if (text_equals(onward.method, "Target.disposeBrowserContext") && text_is_name(context)) {
        json_object_del(client->contexts, context);
        dispose_context(relay, context, ticket);
        return;
    }
    struct relay_call *creation = NULL;
    if (text_equals(onward.method, "Target.createBrowserContext")) {
        creation = relay_call_new(relay, ticket);
        creation->dispose_on_detach =
            span_equals(cdp_find(onward.params, "disposeOnDetach"), "true");
    }
    AUTO_FREE char *checked = command->params ? json_compact(command->params) : NULL;
    if (checked)
        onward.params = span_of(checked);
    struct error err;
    bool sent = creation ? cdp_pipe_send(relay->pipe, &onward, on_context_created, creation, &err)
                         : cdp_pipe_send(relay->pipe, &onward, cdp_ticket_on_reply, ticket, &err);
    if (!sent) {
        free(creation);
        cdp_ticket_reply(ticket, NULL, &err);
    } else if (text_equals(onward.method, "Runtime.runIfWaitingForDebugger")) {
        attachments_mark_running(&relay->attachments, command->session);
    }
}

static void handle_command(struct cdp_client *client, struct span text, bool oversized) {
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
    const struct attachment *attachment = attachments_find(&relay->attachments, client, session);
    if (ok && !attachment) {
        ok = error_set(&err, ERR_NOT_FOUND, "Session with given id not found.");
        code = CDP_ERROR_SESSION;
    }
    const struct cdp_rule *rule = cdp_rule_for(message.method);
    struct cdp_command command = {client, &message, session, attachment ? attachment->target : "",
                                  NULL};
    ok = ok && judge(rule, &command, &err);
    if (!relay->hooks->record(relay->user, &command, ok ? NULL : &err) && ok)
        ok = error_set(&err, ERR_UNAVAILABLE, "it cannot be written to the action log");
    if (!ok) {
        /* Clients recognise Chromium's own words for a session that has gone, so add no prefix. */
        if (code != CDP_ERROR_SESSION)
            error_prefix(&err, "Vitrine refused %s",
                         message.method[0] ? message.method : "the message");
        refuse(client, &message, code, err.message);
    } else if (rule->action == CDP_LOCAL || relay->hooks->diverts(relay->user, &command)) {
        relay->hooks->answer(relay->user, &command, cdp_ticket_new(&client->tickets, &message));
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
    handle_command(client, text, client->incoming.oversized);
    cdp_gather_reset(&client->incoming);
}

void cdp_relay_hold(struct cdp_relay *relay, bool held) {
    if (held && !relay->held)
        attachments_let_all_run(&relay->attachments);
    relay->held = held;
    for (struct cdp_waiting_command *command;
         !relay->held && (command = cdp_backlog_take(&relay->backlog)); free(command))
        handle_command(command->owner, command->text, false);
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

/* The browser's own pages have powers that no web page has, so no client gets a session on one. */
static bool adopt(struct cdp_client *client, const struct cdp_message *event) {
    struct cdp_relay *relay = client->relay;
    char session[CDP_ID_SIZE], target[CDP_ID_SIZE] = "";
    struct span info = cdp_find(event->params, "targetInfo");
    if (!CDP_GET(event->params, "sessionId", session) ||
        attachments_find(&relay->attachments, NULL, session))
        return false;
    bool barred = !relay->hooks->may_attach(relay->user, info);
    if (relay->held || barred)
        attachments_let_run(&relay->attachments, NULL, session);
    if (barred) {
        attachments_detach(&relay->attachments, event->session, session);
        return false;
    }
    if (!cdp_string_equals(cdp_find(info, "type"), "browser"))
        CDP_GET(info, "targetId", target);
    struct attachment *attachment =
        attachments_add(&relay->attachments, client, session, event->session, target);
    attachment->awaited =
        !relay->held && span_equals(cdp_find(event->params, "waitingForDebugger"), "true");
    return true;
}

bool cdp_relay_route(struct cdp_relay *relay, const struct cdp_message *event) {
    const struct attachment *attachment =
        attachments_find(&relay->attachments, NULL, event->session);
    if (!attachment)
        return false;
    struct cdp_client *client = attachment->owner;
    if (text_equals(event->method, "Target.attachedToTarget") && !adopt(client, event))
        return true;
    char gone[CDP_ID_SIZE] = "";
    if (text_equals(event->method, "Target.detachedFromTarget") &&
        !(CDP_GET(event->params, "sessionId", gone) && owns(client, gone)))
        return true;
    struct cdp_message onward = *event;
    if (text_equals(onward.session, client->root))
        onward.session[0] = '\0';
    if (!client->page[0] || (client->root[0] && !text_equals(event->session, client->top)))
        deliver(client, event->method, &onward);
    if (gone[0])
        attachments_remove(&relay->attachments, gone);
    if (gone[0] && text_equals(gone, client->root))
        client->events->on_page_gone(client->user);
    return true;
}

/* Chromium announces the session before it replies, so `adopt` has judged it by now. */
static void on_attached_to_page(void *user, const struct cdp_message *reply) {
    static const struct error missing = {
        ERR_NOT_FOUND, "it has no such page; /json/list below the connect URL lists them"};
    AUTO_FREE struct relay_call *call = user;
    struct cdp_client *client = cdp_ticket_close(call->ticket);
    if (!client)
        return;
    bool ok = CDP_GET(reply->result, "sessionId", client->root) && owns(client, client->root);
    client->events->on_ready(client->user, ok ? NULL : &missing);
}

static bool attach(struct cdp_client *client, const char *method, json_t *params,
                   cdp_reply_fn *on_reply) {
    struct cdp_ticket *ticket = cdp_ticket_new(&client->tickets, &(struct cdp_message){0});
    struct relay_call *call = relay_call_new(client->relay, ticket);
    if (cdp_call(client->relay->pipe, client->top, method, params, on_reply, call))
        return true;
    cdp_ticket_close(ticket);
    free(call);
    return false;
}

static void on_attached_to_browser(void *user, const struct cdp_message *reply) {
    AUTO_FREE struct relay_call *call = user;
    struct attachments *attachments = &call->relay->attachments;
    struct cdp_client *client = cdp_ticket_close(call->ticket);
    char top[CDP_ID_SIZE];
    bool attached = CDP_GET(reply->result, "sessionId", top);
    if (attached && !client)
        attachments_detach(attachments, NULL, top);
    if (!attached && client)
        client->events->on_ready(client->user, &browser_closed);
    if (!attached || !client)
        return;
    TEXT_SET(client->top, top);
    attachments_add(attachments, client, top, "", "");
    if (!client->page[0]) {
        TEXT_SET(client->root, top);
        client->events->on_ready(client->user, NULL);
        return;
    }
    json_t *params = json_pack("{ss sb}", "targetId", client->page, "flatten", true);
    if (!attach(client, "Target.attachToTarget", params, on_attached_to_page))
        client->events->on_ready(client->user, &browser_closed);
}

struct cdp_client *cdp_client_new(struct cdp_relay *relay, const char *page,
                                  const struct cdp_client_events *events, void *user) {
    struct cdp_client *client = memory_new(sizeof *client);
    *client = (struct cdp_client){.relay = relay, .events = events, .user = user};
    client->incoming.buffer.limit = 100 * MIB;
    client->tickets =
        (struct cdp_tickets){.pipe = relay->pipe, .on_reply = deliver, .owner = client};
    client->contexts = json_object();
    TEXT_SET(client->page, page);
    if (attach(client, "Target.attachToBrowserTarget", NULL, on_attached_to_browser))
        return client;
    cdp_client_free(client, false);
    return NULL;
}

void cdp_client_free(struct cdp_client *client, bool clean) {
    if (!client)
        return;
    cdp_backlog_drop(&client->relay->backlog, client);
    cdp_tickets_orphan(&client->tickets);
    if (client->top[0]) {
        attachments_remove(&client->relay->attachments, client->top);
        attachments_detach(&client->relay->attachments, NULL, client->top);
    }
    for (void *at = json_object_iter(client->contexts); at && clean;
         at = json_object_iter_next(client->contexts, at))
        dispose_context(client->relay, json_object_iter_key(at), NULL);
    json_decref(client->contexts);
    cdp_gather_reset(&client->incoming);
    free(client);
}

void cdp_relay_let_run(struct cdp_relay *relay, const char *target, const char *session) {
    attachments_let_run(&relay->attachments, target, session);
}

void cdp_relay_evict(struct cdp_relay *relay, const char *target) {
    attachments_evict(&relay->attachments, target);
}
