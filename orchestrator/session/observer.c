#include "orchestrator/session/observer.h"

#include "base/embed.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/authorship.h"
#include "orchestrator/session/masking.h"
#include "orchestrator/session/page_files.h"
#include "orchestrator/session/takeover.h"
#include "orchestrator/session/traffic.h"
#include "orchestrator/session/typing.h"

#define NAME_LIMIT 120
#define TEXT_LIMIT 500
#define SCRIPT_URL "vitrine:observer"

EMBED_TEXT(documents_script, "orchestrator/session/documents.js");
EMBED_TEXT(fields_script, "orchestrator/session/fields.js");
EMBED_TEXT(observer_script, "orchestrator/session/observer.js");
EMBED_TEXT(page_files_script, "orchestrator/session/page_files.js");
EMBED_TEXT(picture_aids_script, "orchestrator/session/picture_aids.js");

struct observer {
    struct session *session;
    json_t *
        worlds; /* for each target: by the ids and unique ids of the host's contexts, its session */
};

/* Each file holds one function, and this gives it to a %.*s without its final semicolon. */
#define FUNCTION(script) (int)(strrchr(script, '}') - (script)) + 1, script

void observer_attach(struct observer *observer, const char *cdp_session) {
    struct session *session = observer->session;
    cdp_call(session->pipe, cdp_session, "Runtime.enable", NULL, NULL, NULL);
    cdp_call(session->pipe, cdp_session, "Runtime.addBinding",
             json_pack("{ss ss}", "name", session->world, "executionContextName", session->world),
             NULL, NULL);
    json_t *source =
        json_sprintf("{ const binding = '%s', fields = (%.*s)();"
                     "(%.*s)(binding, %zu); (%.*s)(%d, fields); (%.*s)(binding, fields);"
                     "(%.*s)(binding, fields); }\n"
                     "//# sourceURL=" SCRIPT_URL,
                     session->world, FUNCTION(fields_script), FUNCTION(page_files_script),
                     PAGE_FILES_BYTE_LIMIT, FUNCTION(picture_aids_script), OBSERVER_PERSON_TWIST,
                     FUNCTION(documents_script), FUNCTION(observer_script));
    cdp_call(session->pipe, cdp_session, "Page.addScriptToEvaluateOnNewDocument",
             json_pack("{so ss sb}", "source", source, "worldName", session->world,
                       "runImmediately", true),
             NULL, NULL);
}

void observer_detach(struct observer *observer, const char *target) {
    json_object_del(observer->worlds, target);
}

void observer_evaluate(const struct observer *observer, const char *target,
                       const char *expression) {
    const char *context;
    json_t *cdp_session;
    int64_t id = 0;
    json_object_foreach (json_object_get(observer->worlds, target), context, cdp_session)
        if (text_to_number(span_of(context), 1, INT32_MAX, &id))
            cdp_call(observer->session->pipe, json_string_value(cdp_session), "Runtime.evaluate",
                     json_pack("{ss sI}", "expression", expression, "contextId", (json_int_t)id),
                     NULL, NULL);
}

struct context_key {
    char text[CDP_ID_SIZE + 16];
};

/* From an id, however its number is written, or from a unique id. */
static struct context_key key_of(struct span value) {
    struct context_key key = {""};
    double number = 0;
    if (cdp_number(value, &number))
        snprintf(key.text, sizeof key.text, "%.0f", number);
    else if (!cdp_string(value, key.text, sizeof key.text) && value.data)
        TEXT_SET(key.text, "unreadable");
    return key;
}

static bool is_ours(const struct observer *observer, const char *target, struct span value) {
    return json_object_get(json_object_get(observer->worlds, target), key_of(value).text) != NULL;
}

static bool is_our_context(const struct observer *observer, const struct cdp_message *event) {
    return text_equals(event->method, "Runtime.executionContextCreated") &&
           cdp_string_equals(cdp_find(event->params, "context.name"), observer->session->world);
}

static bool is_report_with_stack(const struct cdp_message *event) {
    if (!text_equals(event->method, "Runtime.consoleAPICalled") ||
        !cdp_string_equals(cdp_find(event->params, "type"), "debug"))
        return false;
    struct cdp_walk frames = cdp_walk_begin(cdp_find(event->params, "stackTrace.callFrames"));
    return cdp_walk_next(&frames) && cdp_string_equals(cdp_find(frames.value, "url"), SCRIPT_URL);
}

bool observer_hides(const struct observer *observer, const struct cdp_message *event) {
    return is_our_context(observer, event) || is_report_with_stack(event) ||
           (text_equals(event->method, "Console.messageAdded") &&
            cdp_string_equals(cdp_find(event->params, "message.url"), SCRIPT_URL));
}

/* A binding is put into every world, the observer's too, over any global of the same name. */
static bool binds_a_needed_global(const struct cdp_message *message) {
    static const char needed[] =
        "Boolean CSSStyleSheet ClipboardEvent DOMMatrix DataTransfer Date Element FileReader "
        "HTMLImageElement HTMLInputElement HTMLSelectElement JSON Map Math MutationObserver Node "
        "NodeFilter NodeList Object PerformanceObserver Promise Range Set ShadowRoot String Text "
        "WeakMap WeakSet addEventListener clearInterval clearTimeout console document "
        "getComputedStyle globalThis innerHeight innerWidth parseFloat performance "
        "requestAnimationFrame setInterval setTimeout undefined visualViewport";
    char name[32];
    return text_equals(message->method, "Runtime.addBinding") &&
           cdp_string(cdp_find_last(message->params, "name"), name, sizeof name) &&
           text_has_word(needed, name);
}

bool observer_admit(const struct observer *observer, const struct cdp_command *command,
                    struct error *err) {
    static const char *const ids[] = {"contextId", "executionContextId", "uniqueContextId", NULL};
    static const char *const names[] = {"worldName", "executionContextName", "name", NULL};
    for (struct cdp_walk walk = cdp_walk_begin(command->message->params); cdp_walk_next(&walk);) {
        char key[24];
        cdp_string(walk.key, key, sizeof key);
        if ((text_listed(key, ids) && (is_ours(observer, command->target, walk.value) ||
                                       text_equals(key_of(walk.value).text, "unreadable"))) ||
            (text_listed(key, names) && cdp_string_equals(walk.value, observer->session->world)))
            return error_set(err, ERR_NOT_FOUND, "Cannot find context with specified id");
    }
    return !binds_a_needed_global(command->message) ||
           error_set(err, ERR_DENIED,
                     "it would replace a global that the log's observer needs; use another name");
}

static void track_contexts(struct observer *observer, const char *target,
                           const struct cdp_message *event) {
    json_t *worlds = json_object_get(observer->worlds, target);
    if (is_our_context(observer, event)) {
        if (!worlds)
            json_object_set_new(observer->worlds, target, worlds = json_object());
        json_object_set_new(worlds, key_of(cdp_find(event->params, "context.id")).text,
                            json_string(event->session));
        json_object_set_new(worlds, key_of(cdp_find(event->params, "context.uniqueId")).text,
                            json_string(event->session));
    } else if (text_equals(event->method, "Runtime.executionContextDestroyed")) {
        json_object_del(worlds, key_of(cdp_find(event->params, "executionContextId")).text);
        json_object_del(worlds, key_of(cdp_find(event->params, "executionContextUniqueId")).text);
    } else if (text_equals(event->method, "Runtime.executionContextsCleared")) {
        json_object_clear(worlds);
    }
}

json_t *observer_describe(const struct session *session, int tab, const json_t *report) {
    return json_pack("{si so so}", "tab", tab, "role",
                     json_clean_span(json_span(json_at(report, "role")), 40), "name",
                     session_text(session, json_span(json_at(report, "name")), NAME_LIMIT));
}

static void add_value(struct session *session, const json_t *report, json_t *fields) {
    const char *reason = masking_reason(session->masking, report);
    struct span text = json_span(json_at(report, "text"));
    if (json_is_boolean(json_at(report, "checked"))) {
        json_object_set(fields, "checked", json_at(report, "checked"));
    } else if (reason) {
        json_put(fields, "masked", json_true());
        json_put(fields, "reason", json_string(reason));
        masking_add(session->masking, report, json_text_or(report, "text", ""));
    } else {
        json_put(fields, "text", session_text(session, text, TEXT_LIMIT));
    }
}

static void add_details(const struct session *session, const json_t *report, json_t *fields) {
    static const char *const texts[] = {"button", "keys", "onto"};
    for (size_t i = 0; i < COUNT(texts); i++)
        if (json_text_at(report, texts[i]))
            json_put(fields, texts[i],
                     session_text(session, json_span(json_at(report, texts[i])), NAME_LIMIT));
    if (json_is_integer(json_at(report, "count")))
        json_object_set(fields, "count", json_at(report, "count"));
}

/* A renderer wrote the report, so only known fields are taken from it, each with a limit. `stack`
 * is absent for real input. */
static void log_act(struct session *session, int tab, const json_t *report, struct span stack) {
    const char *type = json_text_or(report, "type", "");
    const char *client = authorship_client_of(session->authorship, stack);
    bool is_set = text_equals(type, "set");
    /* A page that fills its own field is no act, and a person's keys have entries of their own. */
    if (!text_has_word("click drag key select set submit", type) || (is_set && !client) ||
        (text_equals(type, "key") && takeover_actor(session->takeover))) {
        if (text_equals(type, "key"))
            typing_then(session->typing, (struct action){0}, NULL);
        return;
    }
    json_t *fields = observer_describe(session, tab, report);
    struct action action = session_act(session, "page", is_set ? "input" : type);
    if (stack.data) {
        json_put(fields, "byScript", json_true());
        action = (struct action){client ? "agent" : "page", client, "page", action.type};
    }
    if (is_set || text_equals(type, "select"))
        add_value(session, report, fields);
    add_details(session, report, fields);
    typing_then(session->typing, action, fields);
}

/* Chromium builds a form's data once more by itself, which says nothing of who sent it. */
static void note_form(struct session *session, int tab, struct span stack) {
    if (cdp_string_equals(authorship_first_url(stack), SCRIPT_URL))
        return;
    authorship_note_form(session->authorship, stack);
    traffic_note_form(session->traffic, tab);
}

static void reported(struct session *session, const char *target, int tab,
                     const struct cdp_message *event, const json_t *params) {
    const json_t *written = json_object_get(params, "payload");
    struct error err;
    if (!written)
        written = json_object_get(json_array_get(json_object_get(params, "args"), 0), "value");
    json_auto_t *report = cdp_parse(json_span(written), &err);
    const char *type = json_text_at(report, "type");
    int64_t context = json_int_or(params, "executionContextId", 0);
    AUTO_FREE char *frame = memory_format("%s %lld", target, (long long)context);
    if (text_equals(type, "files"))
        page_files_reported(session->page_files, event->session, context, report);
    else if (text_equals(type, "form"))
        note_form(session, tab, cdp_find(event->params, "stackTrace"));
    else if (text_equals(type, "typed"))
        typing_add(session->typing, frame, tab, report);
    else if (text_equals(type, "shown"))
        typing_note_shown(session->typing, frame, report);
    else
        log_act(session, tab, report, cdp_find(event->params, "stackTrace"));
}

static void log_page_event(struct session *session, int tab, const char *method,
                           const json_t *params) {
    json_t *fields = json_pack("{si}", "tab", tab);
    struct action action = {"page", NULL, "browser", NULL};
    if (text_equals(method, "Page.javascriptDialogOpening")) {
        action.type = "dialog";
        json_put(fields, "kind", json_clean_span(json_span(json_at(params, "type")), 20));
        json_put(fields, "message",
                 session_text(session, json_span(json_at(params, "message")), TEXT_LIMIT));
    } else if (text_equals(method, "Page.javascriptDialogClosed")) {
        action = session_act(session, "browser", "dialog.answer");
        json_put(fields, "answer",
                 json_string(json_bool_or(params, "result", false) ? "accepted" : "dismissed"));
        if (json_string_length(json_at(params, "userInput"))) {
            json_put(fields, "masked", json_true());
            json_put(fields, "reason", json_string("a prompt does not say what it asks for"));
        }
    } else if (text_equals(method, "Runtime.exceptionThrown")) {
        struct span text =
            span_of(json_text_or(params, "exceptionDetails.exception.description",
                                 json_text_or(params, "exceptionDetails.exception.value", "")));
        action = (struct action){"page", NULL, "page", "error"};
        json_put(fields, "message", session_text(session, span_cut(&text, '\n'), TEXT_LIMIT));
    } else if (text_starts(json_text_at(params, "reason"), "formSubmission")) {
        const char *client = authorship_client_of_form(session->authorship);
        action = (struct action){client ? "agent" : "page", client, "browser", "submit"};
        json_object_set(fields, "byScript", client ? json_true() : NULL);
        json_put(fields, "method",
                 json_string(text_ends(json_text_at(params, "reason"), "Post") ? "POST" : "GET"));
        json_put(fields, "url", session_url(session, json_span(json_at(params, "url"))));
    }
    if (action.type)
        session_log(session, &action, fields);
    else
        json_decref(fields);
}

void observer_event(struct observer *observer, const char *target, int tab,
                    const struct cdp_message *event) {
    static const char *const logged[] = {
        "Page.javascriptDialogOpening", "Page.javascriptDialogClosed",
        "Page.frameRequestedNavigation", "Runtime.exceptionThrown", NULL};
    track_contexts(observer, target, event);
    typing_event(observer->session->typing, tab, event);
    bool is_report =
        (text_equals(event->method, "Runtime.bindingCalled") || is_report_with_stack(event)) &&
        is_ours(observer, target, cdp_find(event->params, "executionContextId"));
    if (!is_report && !text_listed(event->method, logged))
        return;
    struct error err;
    json_auto_t *params = cdp_parse(event->params, &err);
    if (is_report)
        reported(observer->session, target, tab, event, params);
    else
        log_page_event(observer->session, tab, event->method, params);
}

struct observer *observer_new(struct session *session) {
    struct observer *observer = memory_new(sizeof *observer);
    *observer = (struct observer){.session = session, .worlds = json_object()};
    return observer;
}

void observer_free(struct observer *observer) {
    json_decref(observer->worlds);
    free(observer);
}
