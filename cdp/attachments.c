#include "base/memory.h"
#include "base/text.h"
#include "cdp/relay_state.h"

struct attachment *attachment_find(struct cdp_relay *relay, const char *session) {
    struct attachment *attachment;
    LIST_FOREACH (attachment, &relay->attachments, link)
        if (strcmp(attachment->session, session) == 0)
            break;
    return attachment;
}

static struct attachment *attachment_add(struct cdp_client *client, const char *session,
                                         const char *parent, const char *target) {
    struct attachment *attachment = memory_new(sizeof *attachment);
    attachment->client = client;
    TEXT_SET(attachment->session, session);
    TEXT_SET(attachment->parent, parent);
    TEXT_SET(attachment->target, target);
    LIST_INSERT_HEAD(&client->relay->attachments, attachment, link);
    return attachment;
}

static void let_run(struct cdp_relay *relay, const char *session) {
    cdp_call(relay->pipe, session, "Runtime.runIfWaitingForDebugger", NULL, NULL, NULL);
}

void cdp_relay_let_run(struct cdp_relay *relay, const char *target, const char *session) {
    struct attachment *attachment;
    LIST_FOREACH (attachment, &relay->attachments, link)
        if (attachment->awaited && !attachment->follower[0] &&
            text_equals(attachment->target, target))
            break;
    if (attachment)
        TEXT_SET(attachment->follower, session);
    else
        let_run(relay, session);
}

static void stop_awaiting(struct cdp_relay *relay, struct attachment *attachment) {
    if (attachment->awaited && attachment->follower[0])
        cdp_relay_let_run(relay, attachment->target, attachment->follower);
    attachment->awaited = false;
}

void attachment_note_run(struct cdp_relay *relay, const char *session) {
    struct attachment *attachment = attachment_find(relay, session);
    if (attachment)
        stop_awaiting(relay, attachment);
}

/* Forgets a session and those below it, whose own detachment Chromium does not always report. */
static void attachment_remove(struct cdp_relay *relay, const char *session) {
    struct attachment *gone = attachment_find(relay, session);
    if (!gone)
        return;
    LIST_REMOVE(gone, link);
    stop_awaiting(relay, gone);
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

bool attachment_is_of(struct cdp_client *client, const char *session) {
    const struct attachment *attachment = attachment_find(client->relay, session);
    return attachment && attachment->client == client;
}

void attachments_let_run(struct cdp_relay *relay) {
    struct attachment *attachment;
    LIST_FOREACH (attachment, &relay->attachments, link) {
        if (attachment->target[0])
            let_run(relay, attachment->session);
        stop_awaiting(relay, attachment);
    }
}

static void detach(struct cdp_relay *relay, const char *parent, const char *session) {
    cdp_call(relay->pipe, parent, "Target.detachFromTarget",
             json_pack("{ss}", "sessionId", session), NULL, NULL);
}

/* The browser's own pages have powers that no web page has, so no client gets a session on one. */
static bool adopt(struct cdp_client *client, const struct cdp_message *event) {
    char session[CDP_ID_SIZE], target[CDP_ID_SIZE];
    struct span info = cdp_find(event->params, "targetInfo");
    if (!CDP_GET(event->params, "sessionId", session) || attachment_find(client->relay, session))
        return false;
    bool barred = !client->relay->hooks->may_attach(client->relay->user, info);
    if (client->relay->held || barred)
        let_run(client->relay, session);
    if (barred) {
        detach(client->relay, event->session, session);
        return false;
    }
    CDP_GET(info, "targetId", target);
    bool is_browser = cdp_string_equals(cdp_find(info, "type"), "browser");
    attachment_add(client, session, event->session, is_browser ? "" : target)->awaited =
        !client->relay->held && span_equals(cdp_find(event->params, "waitingForDebugger"), "true");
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
        !(CDP_GET(event->params, "sessionId", gone) && attachment_is_of(client, gone)))
        return true;
    struct cdp_message onward = *event;
    if (text_equals(onward.session, client->root))
        onward.session[0] = '\0';
    if (!client->page[0] || (client->root[0] && !text_equals(event->session, client->top)))
        relay_deliver(client, event->method, &onward);
    if (gone[0])
        attachment_remove(relay, gone);
    if (gone[0] && text_equals(gone, client->root))
        client->events->on_page_gone(client->user);
    return true;
}

/* Chromium announces the session before it replies, so `adopt` has judged it by now. */
static void attached_to_page(void *user, const struct cdp_message *reply) {
    static const struct error missing = {
        ERR_NOT_FOUND, "it has no such page; /json/list below the connect URL lists them"};
    struct cdp_client *client = relay_ticket_close(user);
    if (!client)
        return;
    bool ok =
        CDP_GET(reply->result, "sessionId", client->root) && attachment_is_of(client, client->root);
    client->events->on_ready(client->user, ok ? NULL : &missing);
}

static bool attach(struct cdp_client *client, const char *method, json_t *params,
                   cdp_reply_fn *on_reply) {
    struct cdp_ticket *ticket = relay_ticket_new(client, &(struct cdp_message){0});
    if (cdp_call(client->relay->pipe, client->top, method, params, on_reply, ticket))
        return true;
    relay_ticket_close(ticket);
    return false;
}

static void attached_to_browser(void *user, const struct cdp_message *reply) {
    static const struct error closed = {ERR_UNAVAILABLE, "the browser has closed"};
    struct cdp_relay *relay = ((struct cdp_ticket *)user)->relay;
    struct cdp_client *client = relay_ticket_close(user);
    char top[CDP_ID_SIZE];
    bool ok = CDP_GET(reply->result, "sessionId", top);
    if (!client) {
        if (ok)
            detach(relay, NULL, top);
        return;
    }
    TEXT_SET(client->top, top);
    if (ok)
        attachment_add(client, top, "", "");
    if (ok && !client->page[0]) {
        TEXT_SET(client->root, top);
        client->events->on_ready(client->user, NULL);
    } else if (!ok || !attach(client, "Target.attachToTarget",
                              json_pack("{ss sb}", "targetId", client->page, "flatten", true),
                              attached_to_page)) {
        client->events->on_ready(client->user, &closed);
    }
}

struct cdp_client *cdp_client_new(struct cdp_relay *relay, const char *page,
                                  const struct cdp_client_events *events, void *user) {
    struct cdp_client *client = memory_new(sizeof *client);
    *client = (struct cdp_client){.relay = relay, .events = events, .user = user};
    client->incoming.buffer.limit = 100 * MIB;
    client->contexts = json_object();
    TEXT_SET(client->page, page);
    if (attach(client, "Target.attachToBrowserTarget", NULL, attached_to_browser))
        return client;
    cdp_client_free(client, false);
    return NULL;
}

void cdp_client_free(struct cdp_client *client, bool clean) {
    if (!client)
        return;
    cdp_backlog_drop(&client->relay->backlog, client);
    struct cdp_ticket *ticket;
    LIST_FOREACH (ticket, &client->tickets, link)
        ticket->client = NULL;
    if (client->top[0]) {
        attachment_remove(client->relay, client->top);
        detach(client->relay, NULL, client->top);
    }
    for (void *at = json_object_iter(client->contexts); at && clean;
         at = json_object_iter_next(client->contexts, at))
        relay_dispose_context(client->relay, json_object_iter_key(at), NULL);
    json_decref(client->contexts);
    cdp_gather_reset(&client->incoming);
    free(client);
}
