#include "orchestrator/session/commands.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/authorship.h"
#include "orchestrator/session/capture.h"
#include "orchestrator/session/clients.h"
#include "orchestrator/session/command_mask.h"
#include "orchestrator/session/contexts.h"
#include "orchestrator/session/cookie_commands.h"
#include "orchestrator/session/downloads.h"
#include "orchestrator/session/extensions.h"
#include "orchestrator/session/fill.h"
#include "orchestrator/session/guard.h"
#include "orchestrator/session/jar.h"
#include "orchestrator/session/masking.h"
#include "orchestrator/session/observer.h"
#include "orchestrator/session/page_files.h"
#include "orchestrator/session/profile.h"
#include "orchestrator/session/refusals.h"
#include "orchestrator/session/resource_loads.h"
#include "orchestrator/session/secret_use.h"
#include "orchestrator/session/storage_tab.h"
#include "orchestrator/session/tabs.h"
#include "orchestrator/session/takeover.h"
#include "orchestrator/session/touch.h"
#include "orchestrator/session/traffic.h"
#include "orchestrator/session/usage.h"

#define PARAMETERS_LIMIT (32 * KIB)
#define MASKABLE_LIMIT (4 * MIB)
#define NOTE_LIMIT (4 * KIB)

static bool admit(void *user, const struct cdp_command *command, struct error *err) {
    return observer_admit(((struct session *)user)->observer, command, err) &&
           guard_admit(user, command, err) &&
           secret_use_admit(((struct session *)user)->secret_use, command, err);
}

/* The policy's browser settings are defaults, and a client's own go on record. So does what
 * changes the picture or stills the observer without changing the page. */
static json_t *describe_override(const struct cdp_message *message) {
    static const char *const overrides[][2] = {
        {"Emulation.setLocaleOverride", "locale"},
        {"Emulation.setTimezoneOverride", "timezoneId"},
        {"Emulation.setUserAgentOverride", "userAgent"},
        {"Network.setUserAgentOverride", "userAgent"},
        {"Emulation.setDeviceMetricsOverride", "width height scale viewport"},
        {"Page.setDeviceMetricsOverride", "width height scale viewport"},
        {"Emulation.setVisibleSize", "width height"},
        {"Emulation.setPageScaleFactor", "pageScaleFactor"},
        {"Emulation.setEmulatedVisionDeficiency", "type"},
        {"Emulation.setScriptExecutionDisabled", "value"},
    };
    for (size_t i = 0; i < COUNT(overrides); i++) {
        if (!text_equals(message->method, overrides[i][0]))
            continue;
        json_t *values = json_object();
        for (struct span rest = span_of(overrides[i][1]); rest.data;) {
            char key[16];
            struct error err;
            span_copy(span_cut(&rest, ' '), key, sizeof key);
            struct span value = cdp_find_last(message->params, key);
            if (value.data && value.len < KIB)
                json_object_set_new(values, key, cdp_parse(value, &err));
        }
        return values;
    }
    return NULL;
}

/* The object with the place where the command presses; absent if it does not press. */
static struct span pressed_point(const struct cdp_message *message) {
    if (!text_starts(message->method, "Input."))
        return (struct span){0};
    struct span type = cdp_find_last(message->params, "type");
    if (cdp_string_equals(type, "mousePressed") ||
        text_equals(message->method, "Input.synthesizeTapGesture"))
        return message->params;
    struct cdp_walk points = cdp_walk_begin(cdp_find_last(message->params, "touchPoints"));
    return cdp_string_equals(type, "touchStart") && cdp_walk_next(&points) ? points.value
                                                                           : (struct span){0};
}

/* The relay's own word on a click, which no page can silence. */
static void add_press(const struct cdp_message *message, json_t *fields) {
    static const char *const axes[] = {"x", "y"};
    struct span point = pressed_point(message);
    for (size_t i = 0; point.data && i < COUNT(axes); i++) {
        double value = 0;
        if (cdp_number(cdp_find_last(point, axes[i]), &value) && value > -1e6 && value < 1e6)
            json_put(fields, axes[i], json_integer((json_int_t)value));
    }
}

/* Single keys would spell a password out unseen. */
static void add_parameters(const struct session *session, const struct cdp_message *message,
                           json_t *fields) {
    if (!text_equals(json_text_at(session->policy, "recording.commands"), "full") ||
        !message->params.len || text_equals(message->method, "Input.dispatchKeyEvent") ||
        text_equals(message->method, "Input.imeSetComposition"))
        return;
    struct error err;
    json_auto_t *params =
        message->params.len <= MASKABLE_LIMIT ? cdp_parse(message->params, &err) : NULL;
    command_mask(message->method, params);
    masking_apply(session->masking, params);
    AUTO_FREE char *text =
        params ? json_compact(params)
               : memory_format("[%zu bytes that could not be masked]", message->params.len);
    json_put(fields, "params", json_clean_span(span_of(text), PARAMETERS_LIMIT));
}

/* By default the method alone: parameters hold scripts and typed text. */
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
        json_put(fields, "url", session_url(session, url));
    json_object_set_new(fields, "override", describe_override(command->message));
    if (refusal) /* clients often name a target that has just gone, which breaks no rule */
        json_put(fields, refusal->kind == ERR_NOT_FOUND ? "failed" : "refused",
                 json_clean(refusal->message));
    add_press(command->message, fields);
    add_parameters(session, command->message, fields);
    session->command_count++;
    if (!session_log(session, &(struct action){"agent", client->key, "relay", "command"}, fields))
        return false;
    if (!text_equals(method, "Page.screencastFrameAck"))
        clients_note_activity(session->clients);
    jar_note_activity(session->jar);
    authorship_note_command(session->authorship, method, client->key);
    touch_note_command(session->touch, method);
    if (refusal) {
        if (text_equals(method, "DOM.setFileInputFiles"))
            page_files_note_refusal(session->page_files, command, refusal);
        return true;
    }
    capture_note_command(session->capture, command);
    tabs_note_command(session->tabs, command);
    return traffic_note_command(session->traffic, command, client->key);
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
    json_put(result, "usage", usage_report(session->usage));
    json_put(result, "refusals", refusals_list(session->refusals));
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

struct checkpoint {
    struct session *session;
    struct cdp_ticket *ticket;
};

static void contexts_saved(void *user) {
    AUTO_FREE struct checkpoint *asked = user;
    if (asked->session->state == SESSION_RUNNING)
        profile_checkpoint(asked->session->profile, asked->ticket);
    else
        cdp_ticket_reply(
            asked->ticket, NULL,
            &(struct error){ERR_CONFLICT, "the session has ended, which saves the profile too"});
}

static void checkpoint(struct session *session, const struct cdp_command *command,
                       struct cdp_ticket *ticket) {
    (void)command;
    struct checkpoint *asked = memory_new(sizeof *asked);
    *asked = (struct checkpoint){session, ticket};
    contexts_save(session->contexts, contexts_saved, asked);
}

static bool diverts(void *user, const struct cdp_command *command) {
    const struct session *session = user;
    return cookie_commands_claim(command) || page_files_diverts(session->page_files, command) ||
           resource_loads_divert(session->resource_loads, command);
}

static void answer(void *user, const struct cdp_command *command, struct cdp_ticket *ticket) {
    static const struct {
        const char *method;
        void (*run)(struct session *, const struct cdp_command *, struct cdp_ticket *);
    } methods[] = {
        {"Browser.close", close_browser},
        {"Browser.setDownloadBehavior", set_download_behavior},
        {"Page.setDownloadBehavior", set_download_behavior},
        {"Emulation.setTouchEmulationEnabled", touch_set},
        {"Extensions.getExtensions", extensions_list},
        {"Network.loadNetworkResource", resource_loads_start},
        {"IO.read", resource_loads_use_stream},
        {"IO.close", resource_loads_use_stream},
        {"Runtime.callFunctionOn", page_files_call},
        {"Vitrine.getSession", get_session},
        {"Vitrine.annotate", annotate},
        {"Vitrine.checkpoint", checkpoint},
        {"Vitrine.fillSecret", fill_secret},
        {"Vitrine.requestHandoff", takeover_request_handoff},
    };
    for (size_t i = 0; i < COUNT(methods); i++) {
        if (text_equals(methods[i].method, command->message->method)) {
            methods[i].run(user, command, ticket);
            return;
        }
    }
    if (cookie_commands_claim(command))
        cookie_commands_run(((struct session *)user)->jar, command, ticket);
    else
        cdp_ticket_reply(ticket, NULL, &(struct error){ERR_SYSTEM, "this method has no handler"});
}

static void prepare_context(void *user, const char *context, struct cdp_ticket *ticket) {
    struct session *session = user;
    downloads_govern(session->downloads, context, true);
    contexts_add(session->contexts, context);
    jar_fill_context(session->jar, context, ticket);
}

static void close_context(void *user, const char *context, void (*dispose)(void *), void *with) {
    contexts_close(((struct session *)user)->contexts, context, dispose, with);
}

static bool filter(void *user, const char *method, struct cdp_message *message,
                   struct bytes *scratch) {
    struct session *session = user;
    authorship_note_reply(session->authorship, method);
    if (observer_hides(session->observer, message) || takeover_hides(session->takeover, message) ||
        !storage_tab_filter(session->storage_tab, method, message, scratch) ||
        !guard_filter(session, method, message, scratch))
        return false;
    traffic_note_paused(session->traffic, message);
    capture_note_reply(session->capture, method);
    touch_note_reply(session->touch, method);
    secret_use_note_challenge(session->secret_use, message);
    refusals_explain(session->refusals, method, message, scratch);
    return true;
}

static bool may_attach(void *user, struct span info) {
    const struct session *session = user;
    return !storage_tab_is(session->storage_tab, info) && extensions_may_attach(session, info);
}

const struct cdp_relay_hooks *commands_hooks(void) {
    static const struct cdp_relay_hooks hooks = {
        admit, record, diverts, answer, prepare_context, close_context, filter, may_attach};
    return &hooks;
}
