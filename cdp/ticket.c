#include "cdp/ticket.h"

#include "base/memory.h"
#include "base/text.h"

struct cdp_ticket {
    LIST_ENTRY(cdp_ticket) link;
    struct cdp_pipe *pipe;
    struct cdp_tickets *tickets; /* NULL once the client has gone */
    int64_t id;
    char session[CDP_ID_SIZE], method[CDP_METHOD_SIZE];
};

struct cdp_ticket *cdp_ticket_new(struct cdp_tickets *tickets, const struct cdp_message *command) {
    struct cdp_ticket *ticket = memory_new(sizeof *ticket);
    *ticket = (struct cdp_ticket){.pipe = tickets->pipe, .tickets = tickets, .id = command->id};
    TEXT_SET(ticket->session, command->session);
    TEXT_SET(ticket->method, command->method);
    LIST_INSERT_HEAD(&tickets->list, ticket, link);
    tickets->count++;
    return ticket;
}

void *cdp_ticket_owner(const struct cdp_ticket *ticket) {
    return ticket->tickets ? ticket->tickets->owner : NULL;
}

void *cdp_ticket_close(struct cdp_ticket *ticket) {
    void *owner = cdp_ticket_owner(ticket);
    if (ticket->tickets) {
        LIST_REMOVE(ticket, link);
        ticket->tickets->count--;
    }
    free(ticket);
    return owner;
}

void cdp_tickets_orphan(struct cdp_tickets *tickets) {
    struct cdp_ticket *ticket;
    LIST_FOREACH (ticket, &tickets->list, link)
        ticket->tickets = NULL;
}

void cdp_ticket_forward(struct cdp_ticket *ticket, const struct cdp_message *reply) {
    struct cdp_ticket closed = *ticket;
    if (!cdp_ticket_close(ticket))
        return;
    struct cdp_message onward = {
        .has_id = true, .id = closed.id, .result = reply->result, .error = reply->error};
    TEXT_SET(onward.session, closed.session);
    closed.tickets->on_reply(closed.tickets->owner, closed.method, &onward);
}

void cdp_ticket_on_reply(void *user, const struct cdp_message *reply) {
    cdp_ticket_forward(user, reply);
}

void cdp_ticket_reply(struct cdp_ticket *ticket, json_t *result, const struct error *failure) {
    AUTO_FREE char *why = failure ? memory_format("Vitrine: %s", failure->message) : NULL;
    AUTO_FREE char *error = why ? cdp_error_text(CDP_ERROR_SERVER, why) : NULL;
    AUTO_FREE char *text = result ? json_compact(result) : NULL;
    json_decref(result);
    cdp_ticket_forward(ticket,
                       &(struct cdp_message){.result = span_of(text), .error = span_of(error)});
}

void cdp_ticket_send(struct cdp_ticket *ticket, const char *session, struct span params) {
    struct cdp_message onward = {.params = params};
    struct error err;
    TEXT_SET(onward.method, ticket->method);
    TEXT_SET(onward.session, session);
    if (!cdp_pipe_send(ticket->pipe, &onward, cdp_ticket_on_reply, ticket, &err))
        cdp_ticket_reply(ticket, NULL, &err);
}
