#include "orchestrator/session/observer.h"

#include "base/embed.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/page_files.h"

#include <ctype.h>

#define TYPING_PAUSE_MS 120 /* keys that follow faster make one entry */
#define NAME_LIMIT 120
#define TEXT_LIMIT 500
#define MAX_MASKED_PARAMETERS 500

EMBED_TEXT(observer_script, "orchestrator/session/observer.js");
EMBED_TEXT(page_files_script, "orchestrator/session/page_files.js");

struct observer {
    struct session *session;
    json_t *
        worlds; /* for each target: by the ids and unique ids of the host's contexts, its session */
    json_t *typing; /* the fields of an entry that is still being gathered */
    char typing_in[128];
    struct timer *pause;
};

static int function_length(const char *script) {
    return (int)(strrchr(script, '}') - script) + 1;
}

void observer_attach(struct observer *observer, const char *cdp_session) {
    struct session *session = observer->session;
    cdp_call(session->pipe, cdp_session, "Runtime.enable", NULL, NULL, NULL);
    cdp_call(session->pipe, cdp_session, "Runtime.addBinding",
             json_pack("{ss ss}", "name", session->world, "executionContextName", session->world),
             NULL, NULL);
    cdp_call(session->pipe, cdp_session, "Page.addScriptToEvaluateOnNewDocument",
             json_pack("{so ss sb}", "source",
                       json_sprintf("(%.*s)('%s', %zu); (%.*s)('%s', %d)",
                                    function_length(page_files_script), page_files_script,
                                    session->world, PAGE_FILES_BYTE_LIMIT,
                                    function_length(observer_script), observer_script,
                                    session->world, OBSERVER_PERSON_TWIST),
                       "worldName", session->world, "runImmediately", true),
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

bool observer_hides(const struct observer *observer, const struct cdp_message *event) {
    return text_equals(event->method, "Runtime.executionContextCreated") &&
           cdp_string_equals(cdp_find(event->params, "context.name"), observer->session->world);
}

/* A binding is put into every world, the observer's too, over any global of the same name. */
static bool binds_a_needed_global(const struct cdp_message *message) {
    static const char needed[] =
        "Boolean CSSStyleSheet ClipboardEvent DataTransfer Element FileReader HTMLImageElement "
        "HTMLInputElement HTMLSelectElement JSON Map MutationObserver Node NodeFilter NodeList "
        "Object Promise String Text WeakMap WeakSet addEventListener clearInterval console "
        "document getComputedStyle globalThis setInterval setTimeout undefined";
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
    if (observer_hides(observer, event)) {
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

/* Takes `fields`. The page says whether a script or real input did it. */
static void log_act(struct observer *observer, const char *type, json_t *fields) {
    struct action action = json_bool_or(fields, "byScript", false)
                               ? (struct action){"page", NULL, "page", type}
                               : session_act(observer->session, "page", type);
    session_log(observer->session, &action, fields);
}

void observer_flush(struct observer *observer) {
    json_t *typing = observer->typing;
    observer->typing = NULL;
    timer_stop(observer->pause);
    if (typing)
        log_act(observer, "input", typing);
}

static void typing_paused(void *user) {
    observer_flush(user);
}

/* Any long number, which takes in a card's while it is still being typed. */
static bool looks_like_a_card(const char *text) {
    for (int digits = 0; *text; text++) {
        digits = isdigit((unsigned char)*text) ? digits + 1 : strchr(" -", *text) ? digits : 0;
        if (digits >= 12)
            return true;
    }
    return false;
}

static bool must_mask(const struct session *session, const json_t *report) {
    const char *text = json_text_at(report, "text");
    size_t index;
    json_t *word;
    json_array_foreach (json_at(session->policy, "recording.maskFields"), index, word)
        if (span_equals(json_span(word), "*") ||
            strcasestr(json_text_or(report, "hints", ""), json_string_value(word)) ||
            strcasestr(json_text_or(report, "name", ""), json_string_value(word)))
            return true;
    return !text || looks_like_a_card(text);
}

static void add_value(struct session *session, const json_t *report, json_t *fields) {
    const char *parameter = json_text_or(report, "parameter", "");
    if (json_is_boolean(json_at(report, "checked"))) {
        json_object_set(fields, "checked", json_at(report, "checked"));
    } else if (!must_mask(session, report)) {
        json_put(fields, "text",
                 session_text(session, json_span(json_at(report, "text")), TEXT_LIMIT));
    } else {
        json_put(fields, "masked", json_true());
        /* A form that uses GET would put the same text into a URL. */
        if (*parameter && !json_lists(session->masked_parameters, parameter) &&
            json_array_size(session->masked_parameters) < MAX_MASKED_PARAMETERS)
            json_array_append_new(session->masked_parameters, json_clean(parameter));
    }
}

/* A renderer wrote the report, so only known fields are taken from it, each with a limit. */
static void reported(struct observer *observer, const char *target, int tab,
                     const char *cdp_session, const json_t *params) {
    static const char *const types[] = {"click", "input", "select", "submit", NULL};
    struct session *session = observer->session;
    struct error err;
    json_auto_t *report = cdp_parse(json_span(json_object_get(params, "payload")), &err);
    const char *type = json_text_at(report, "type");
    if (text_equals(type, "files"))
        page_files_reported(session->page_files, cdp_session,
                            json_int_or(params, "executionContextId", 0), report);
    if (!text_listed(type, types))
        return;
    json_t *fields = json_pack(
        "{si so so}", "tab", tab, "role", json_clean_span(json_span(json_at(report, "role")), 40),
        "name", session_text(session, json_span(json_at(report, "name")), NAME_LIMIT));
    if (json_bool_or(report, "byScript", true))
        json_put(fields, "byScript", json_true());
    if (text_equals(type, "input") || text_equals(type, "select"))
        add_value(session, report, fields);
    if (!text_equals(type, "input")) {
        log_act(observer, type, fields);
        return;
    }
    char element[sizeof observer->typing_in];
    snprintf(element, sizeof element, "%s %lld %lld", target,
             (long long)json_int_or(params, "executionContextId", 0),
             (long long)json_int_or(report, "element", 0));
    if (!text_equals(element, observer->typing_in))
        observer_flush(observer);
    json_decref(observer->typing);
    observer->typing = fields;
    TEXT_SET(observer->typing_in, element);
    timer_start(observer->pause, TYPING_PAUSE_MS);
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
        if (json_string_length(json_at(params, "userInput")))
            json_put(fields, "masked", json_true());
    } else if (text_equals(method, "Runtime.exceptionThrown")) {
        struct span text =
            span_of(json_text_or(params, "exceptionDetails.exception.description",
                                 json_text_or(params, "exceptionDetails.exception.value", "")));
        action = (struct action){"page", NULL, "page", "error"};
        json_put(fields, "message", session_text(session, span_cut(&text, '\n'), TEXT_LIMIT));
    } else if (text_starts(json_text_at(params, "reason"), "formSubmission")) {
        action.type = "submit";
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
    bool is_report = text_equals(event->method, "Runtime.bindingCalled") &&
                     is_ours(observer, target, cdp_find(event->params, "executionContextId"));
    if (!is_report && !text_listed(event->method, logged))
        return;
    struct error err;
    json_auto_t *params = cdp_parse(event->params, &err);
    if (is_report)
        reported(observer, target, tab, event->session, params);
    else
        log_page_event(observer->session, tab, event->method, params);
}

struct observer *observer_new(struct session *session) {
    struct observer *observer = memory_new(sizeof *observer);
    *observer = (struct observer){.session = session, .worlds = json_object()};
    observer->pause = timer_new(session->loop, typing_paused, observer);
    return observer;
}

void observer_free(struct observer *observer) {
    json_decref(observer->worlds);
    json_decref(observer->typing);
    timer_free(observer->pause);
    free(observer);
}
