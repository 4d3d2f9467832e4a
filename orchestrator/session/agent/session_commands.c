#include "orchestrator/session/agent/session_commands.h"

#include "base/memory.h"
#include "orchestrator/session/core/journal.h"

#define NOTE_LIMIT (4 * KIB)

struct session_commands {
    struct session *session;
    struct usage *usage;
    const struct refusals *refusals;
};

static json_t *describe_session(const struct session_commands *commands) {
    json_t *result = json_deep_copy(commands->session->config.record);
    json_put(result, "status", json_string("RUNNING"));
    json_put(result, "usage", usage_report(commands->usage));
    json_put(result, "refusals", refusals_list(commands->refusals));
    return result;
}

static bool annotate(struct journal *journal, const struct cdp_command *command,
                     struct error *err) {
    struct span text = json_span(json_object_get(command->params, "text"));
    if (!text.len || text.len > NOTE_LIMIT)
        return error_set(err, ERR_INVALID, "pass {\"text\": ...} with 1 to %zu bytes", NOTE_LIMIT);
    struct action action = {"agent", command_sender(command)->key, "relay", "note"};
    json_t *fields =
        json_pack("{so sb}", "text", json_clean_span(text, 3 * NOTE_LIMIT), "claim", true);
    if (!journal_write(journal, &action, fields))
        return error_set(err, ERR_UNAVAILABLE, "the note cannot be written to the action log");
    return true;
}

static bool answer(void *user, const struct cdp_command *command, struct cdp_ticket *ticket) {
    struct session_commands *commands = user;
    struct error err;
    if (command_is(command, "Vitrine.getSession")) {
        cdp_ticket_reply(ticket, describe_session(commands), NULL);
    } else if (command_is(command, "Vitrine.annotate")) {
        bool ok = annotate(commands->session->journal, command, &err);
        cdp_ticket_reply(ticket, NULL, ok ? NULL : &err);
    } else if (command_is(command, "Browser.close")) {
        /* The session ends first, so that the server holds the reply back until the seal. */
        session_end(commands->session, "browserClosed", NULL, command_sender(command)->key);
        cdp_ticket_reply(ticket, NULL, NULL);
    } else {
        return false;
    }
    return true;
}

struct session_commands *session_commands_new(struct session *session, struct usage *usage,
                                              const struct refusals *refusals) {
    struct session_commands *commands = memory_new(sizeof *commands);
    *commands = (struct session_commands){session, usage, refusals};
    return commands;
}

const struct part session_commands_part = {.free = free};
const struct command_handler session_commands_handler = {.answer = answer};
