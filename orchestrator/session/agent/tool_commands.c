#include "orchestrator/session/agent/tool_commands.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/sandbox/inside/layout.h"
#include "recorder/log/narrate.h"

#define INTENT_LIMIT (4 * KIB)
#define NOTICE_LIMIT 600
#define NUMBERS_PER_CLIENT 10000000

struct tool_commands {
    struct session *session;
    struct clients *clients;
    int last_client;
    json_int_t first_number;
};

/* A data: address would carry a page that the agent wrote, and its scripts with it. */
static bool admit(void *user, const struct cdp_command *command, struct error *err) {
    const struct tool_commands *tools = user;
    struct span url = json_span(json_at(command->params, "url"));
    if (command_is(command, "Vitrine.beginTool") && !command_sender(command)->is_tools)
        return error_set(err, ERR_DENIED,
                         "only Vitrine's own tools send this; use Vitrine.annotate");
    if (tools->session->policy->scripts.allow || !url.data || span_equals(url, "about:blank"))
        return true;
    return (url.len > 4 && span_equals_nocase((struct span){url.data, 4}, "http")) ||
           error_set(
               err, ERR_DENIED,
               "scripts.allow is false for this identity, so only http: and https: addresses open");
}

static const char *refusal_of(const struct session *session, const char *tool) {
    if (session_holder(session))
        return "a person has taken control of the browser; try again when they have handed it back";
    if (!session->policy->scripts.allow && text_equals(tool, "browser_evaluate"))
        return "scripts.allow is false for this identity; use the other tools";
    return NULL;
}

/* After a restart of the server, a new vitrine-tools must not reuse the old one's references. */
static json_t *rules_for(struct tool_commands *tools, const struct command_sender *sender) {
    if (tools->last_client != sender->number)
        tools->first_number += tools->last_client ? NUMBERS_PER_CLIENT : 1;
    tools->last_client = sender->number;
    json_t *masked = json_at(tools->session->policy->document, "recording.maskFields");
    return json_pack("{so sI}", "maskFields", json_incref(masked) ?: json_array(), "firstNumber",
                     tools->first_number);
}

static bool answer(void *user, const struct cdp_command *command, struct cdp_ticket *ticket) {
    struct session *session = ((struct tool_commands *)user)->session;
    if (!command_is(command, "Vitrine.beginTool"))
        return false;
    const struct command_sender *sender = command_sender(command);
    const char *tool = json_text_or(command->params, "tool", "");
    const char *refusal = refusal_of(session, tool);
    struct span intent = json_span(json_at(command->params, "intent"));
    json_t *fields =
        json_pack("{so so* ss*}", "tool", json_clean(tool), "intent",
                  intent.len ? journal_text(session->journal, intent, INTENT_LIMIT) : NULL,
                  "refused", refusal);
    struct error err;
    bool ok = journal_require(
        session->journal, &(struct action){"agent", sender->key, "relay", "tool"}, fields, &err);
    if (ok && refusal)
        ok = error_set(&err, ERR_DENIED, "%s", refusal);
    cdp_ticket_reply(ticket, ok ? rules_for(user, sender) : NULL, ok ? NULL : &err);
    return true;
}

static void on_entry_logged(void *user, const struct journal_entry *logged) {
    const struct tool_commands *tools = user;
    const char *type = logged->action->type, *verdict = json_text_at(logged->fields, "verdict");
    bool is_notable =
        narrate_is_refusal(logged->fields) || text_has_word("approval download takeover", type);
    if (!is_notable || text_has_word("command tool secret", type))
        return;
    json_auto_t *entry = json_pack("{ss ss*}", "type", type, "key", logged->action->key);
    json_object_update_missing(entry, (json_t *)logged->fields);
    bool is_download = text_equals(type, "download") && text_equals(verdict, "allow");
    AUTO_FREE char *sentence = narrate_entry(entry);
    for (char *at = sentence; (at = strchr(at, '\n'));)
        *at = ' ';
    json_auto_t *text = json_clean_span(span_of(sentence), NOTICE_LIMIT);
    int approvals = !text_equals(type, "approval") ? 0 : text_equals(verdict, "wait") ? 1 : -1;
    json_auto_t *notice = json_pack(
        "{so si sb}", "text",
        is_download
            ? json_sprintf("%s; it is file %s of the session, and lies in " SANDBOX_DOWNLOADS,
                           json_string_value(text), json_text_or(entry, "id", ""))
            : json_incref(text),
        "approvals", approvals, "isDownload", is_download);
    clients_notify_tools(tools->clients, notice);
}

struct tool_commands *tool_commands_new(struct session *session, struct clients *clients) {
    static const struct journal_events events = {.on_entry_logged = on_entry_logged};
    struct tool_commands *tools = memory_new(sizeof *tools);
    *tools = (struct tool_commands){session, .clients = clients};
    journal_subscribe(session->journal, &events, tools);
    return tools;
}

const struct part tool_commands_part = {.free = free};
const struct command_handler tool_commands_handler = {.admit = admit, .answer = answer};
