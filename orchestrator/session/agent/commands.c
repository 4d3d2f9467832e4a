#include "orchestrator/session/agent/commands.h"

#include "base/memory.h"
#include "base/text.h"

struct commands {
    struct session *session;
    struct command_log *log;
    struct downloads *downloads;
    struct context_storage *storage;
    struct cookie_loader *cookies;
    struct jar_reader *jar_reader;
    struct command_row *rows;
    size_t row_count;
};

/* Steps `row` through the rows whose handler has this function. */
#define FOR_EACH_HANDLER(row, commands, function)                   \
    for (const struct command_row *(row) = (commands)->rows;        \
         (row) < (commands)->rows + (commands)->row_count; (row)++) \
        if ((row)->handler->function)

static bool admit(void *user, const struct cdp_command *command, struct error *err) {
    const struct commands *commands = user;
    FOR_EACH_HANDLER(row, commands, admit) {
        if (!row->handler->admit(row->user, command, err))
            return false;
    }
    return true;
}

static bool record(void *user, const struct cdp_command *command, const struct error *refusal) {
    const struct commands *commands = user;
    if (!command_log_write(commands->log, command, refusal))
        return false;
    session_note_activity(commands->session, ACTIVITY_COMMAND);
    FOR_EACH_HANDLER(row, commands, on_command) {
        if (!row->handler->on_command(row->user, command, refusal))
            return false;
    }
    return true;
}

static bool diverts(void *user, const struct cdp_command *command) {
    const struct commands *commands = user;
    FOR_EACH_HANDLER(row, commands, diverts) {
        if (row->handler->diverts(row->user, command))
            return true;
    }
    return false;
}

static void answer(void *user, const struct cdp_command *command, struct cdp_ticket *ticket) {
    const struct commands *commands = user;
    FOR_EACH_HANDLER(row, commands, answer) {
        if (row->handler->answer(row->user, command, ticket))
            return;
    }
    cdp_ticket_reply(ticket, NULL, &(struct error){ERR_SYSTEM, "this method has no handler"});
}

static bool filter(void *user, const char *method, struct cdp_message *message,
                   struct bytes *scratch) {
    const struct commands *commands = user;
    FOR_EACH_HANDLER(row, commands, filter) {
        if (!row->handler->filter(row->user, method, message, scratch))
            return false;
    }
    return true;
}

static bool may_attach(void *user, struct span target_info) {
    const struct commands *commands = user;
    FOR_EACH_HANDLER(row, commands, may_attach) {
        if (!row->handler->may_attach(row->user, target_info))
            return false;
    }
    return true;
}

struct new_context {
    struct cdp_ticket *ticket;
    char id[CDP_ID_SIZE];
};

static void on_context_filled(void *user) {
    AUTO_FREE struct new_context *context = user;
    cdp_ticket_reply(context->ticket, json_pack("{ss}", "browserContextId", context->id), NULL);
}

static void prepare_context(void *user, const char *id, struct cdp_ticket *ticket) {
    struct commands *commands = user;
    struct new_context *context = memory_new(sizeof *context);
    context->ticket = ticket;
    TEXT_SET(context->id, id);
    downloads_set_allowed(commands->downloads, id, true);
    context_storage_add(commands->storage, id);
    cookie_loader_fill(commands->cookies, id, on_context_filled, context);
}

struct closing_context {
    struct jar_reader *jar_reader;
    void (*dispose)(void *with);
    void *with;
};

static void on_last_cookies_read(void *user, const struct error *failure) {
    (void)failure; /* the context has to go all the same */
    AUTO_FREE struct closing_context *closing = user;
    closing->dispose(closing->with);
}

static void on_storage_saved(void *user) {
    struct closing_context *closing = user;
    jar_reader_read(closing->jar_reader, NULL, on_last_cookies_read, closing);
}

static void close_context(void *user, const char *id, void (*dispose)(void *), void *with) {
    struct commands *commands = user;
    struct closing_context *closing = memory_new(sizeof *closing);
    *closing = (struct closing_context){commands->jar_reader, dispose, with};
    context_storage_close(commands->storage, id, on_storage_saved, closing);
}

const struct cdp_relay_hooks commands_relay_hooks = {
    .admit = admit,
    .record = record,
    .diverts = diverts,
    .answer = answer,
    .prepare_context = prepare_context,
    .close_context = close_context,
    .filter = filter,
    .may_attach = may_attach,
};

static bool on_cdp_event(void *user, const struct cdp_message *event) {
    const struct commands *commands = user;
    return cdp_relay_route(commands->session->relay, event);
}

static void stop(void *user) {
    const struct commands *commands = user;
    if (commands->session->relay)
        cdp_relay_hold(commands->session->relay, true);
}

void commands_set_handlers(struct commands *commands, const struct command_row *rows,
                           size_t count) {
    commands->rows = memcpy(memory_new(count * sizeof *rows), rows, count * sizeof *rows);
    commands->row_count = count;
}

struct commands *commands_new(struct session *session, struct command_log *log,
                              struct downloads *downloads, struct context_storage *storage,
                              struct cookie_loader *cookies, struct jar_reader *jar_reader) {
    struct commands *commands = memory_new(sizeof *commands);
    *commands =
        (struct commands){session, log, downloads, storage, cookies, .jar_reader = jar_reader};
    return commands;
}

static void destroy(void *user) {
    struct commands *commands = user;
    free(commands->rows);
    free(commands);
}

const struct part commands_part = {.on_cdp_event = on_cdp_event, .stop = stop, .free = destroy};
