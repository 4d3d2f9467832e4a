#include "orchestrator/session/commands.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "orchestrator/session/clients.h"
#include "orchestrator/session/downloads.h"
#include "orchestrator/session/network.h"
#include "orchestrator/session/tabs.h"

#define NOTE_LIMIT (4 * KIB)

static bool admit(void *user, const struct cdp_command *command, struct error *err) {
    (void)user;
    const char *method = command->message->method;
    const json_t *files = NULL;
    if (text_equals(method, "DOM.setFileInputFiles"))
        files = json_at(command->params, "files");
    else if (text_equals(method, "Input.dispatchDragEvent"))
        files = json_at(command->params, "data.files");
    return !json_array_size(files) ||
           error_set(err, ERR_DENIED,
                     "the browser is in a sandbox and cannot read your files; send their content, "
                     "as Playwright's setInputFiles does when given a buffer");
}

/* The method alone: parameters hold scripts and typed text. */
static bool record(void *user, const struct cdp_command *command, const struct error *refusal) {
    struct session *session = user;
    const struct client *client = cdp_client_user(command->client);
    const char *method = command->message->method;
    json_t *fields = json_pack("{si ss}", "client", client->number, "method", method);
    int tab = tabs_number(session->tabs, command->target);
    if (tab)
        json_put(fields, "tab", json_integer(tab));
    struct span url = json_span(json_object_get(command->params, "url"));
    if (url.data)
        json_put(fields, "url", url_for_log(url));
    if (refusal) /* clients often name a target that has just gone, which breaks no rule */
        json_put(fields, refusal->kind == ERR_NOT_FOUND ? "failed" : "refused",
                 json_clean(refusal->message));
    session->command_count++;
    if (!session_log(session, &(struct action){"agent", client->key, "relay", "command"}, fields))
        return false;
    if (!text_equals(method, "Page.screencastFrameAck"))
        clients_note_activity(session->clients);
    if (!refusal)
        tabs_note_command(session->tabs, command);
    return true;
}

static void close_browser(struct session *session, const struct cdp_command *command,
                          struct cdp_ticket *ticket) {
    const struct client *client = cdp_client_user(command->client);
    session_end(session, "browserClosed", NULL, client->key); /* holds the reply until the seal */
    cdp_ticket_reply(ticket, NULL, NULL);
}

/* The path is ignored: it names a folder on the client's machine. */
static void set_download_behavior(struct session *session, const struct cdp_command *command,
                                  struct cdp_ticket *ticket) {
    struct client *client = cdp_client_user(command->client);
    if (text_starts(command->message->method, "Browser.")) {
        downloads_govern(session->downloads, json_text_at(command->params, "browserContextId"),
                         !text_equals(json_text_at(command->params, "behavior"), "deny"));
        client->wants_downloads |= json_bool_or(command->params, "eventsEnabled", false);
        TEXT_SET(client->downloads_session, command->message->session);
    }
    cdp_ticket_reply(ticket, NULL, NULL);
}

static void get_session(struct session *session, const struct cdp_command *command,
                        struct cdp_ticket *ticket) {
    (void)command;
    json_t *result = json_deep_copy(json_object_get(session->terms, "session"));
    json_put(result, "status", json_string("RUNNING"));
    json_put(result, "usage", session_usage(session));
    json_put(result, "refusals", network_refusals(session->network));
    cdp_ticket_reply(ticket, result, NULL);
}

static void annotate(struct session *session, const struct cdp_command *command,
                     struct cdp_ticket *ticket) {
    const struct client *client = cdp_client_user(command->client);
    struct span text = json_span(json_object_get(command->params, "text"));
    struct error err = {0};
    if (!text.len || text.len > NOTE_LIMIT)
        error_set(&err, ERR_INVALID, "pass {\"text\": ...} with 1 to %zu bytes", NOTE_LIMIT);
    else if (!session_log(session, &(struct action){"agent", client->key, "relay", "note"},
                          json_pack("{so sb}", "text", json_clean_span(text, 3 * NOTE_LIMIT),
                                    "claim", true)))
        error_set(&err, ERR_UNAVAILABLE, "the note cannot be written to the action log");
    cdp_ticket_reply(ticket, NULL, err.kind ? &err : NULL);
}

static void answer(void *user, const struct cdp_command *command, struct cdp_ticket *ticket) {
    static const struct {
        const char *method;
        void (*run)(struct session *, const struct cdp_command *, struct cdp_ticket *);
    } methods[] = {
        {"Browser.close", close_browser},
        {"Browser.setDownloadBehavior", set_download_behavior},
        {"Page.setDownloadBehavior", set_download_behavior},
        {"Vitrine.getSession", get_session},
        {"Vitrine.annotate", annotate},
    };
    for (size_t i = 0; i < COUNT(methods); i++) {
        if (text_equals(methods[i].method, command->message->method)) {
            methods[i].run(user, command, ticket);
            return;
        }
    }
    cdp_ticket_reply(ticket, NULL, &(struct error){ERR_SYSTEM, "this method has no handler"});
}

static bool filter(void *user, const char *method, struct cdp_message *message,
                   struct bytes *scratch) {
    struct session *session = user;
    char context[CDP_ID_SIZE];
    /* Sent now, these reach the browser before any command that can name the new context. */
    if (text_equals(method, "Target.createBrowserContext") &&
        CDP_GET(message->result, "browserContextId", context))
        downloads_govern(session->downloads, context, true);
    network_explain(session->network, method, message, scratch);
    return true;
}

const struct cdp_relay_hooks *commands_hooks(void) {
    static const struct cdp_relay_hooks hooks = {admit, record, answer, filter};
    return &hooks;
}
