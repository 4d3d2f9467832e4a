#include "orchestrator/session/page/observer.h"

#include "base/embed.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/core/journal.h"

#define ROLE_LIMIT 40
#define PLACE_LIMIT 500
#define UNREADABLE "unreadable"

EMBED_TEXT(documents_script, "orchestrator/session/page/documents.js");
EMBED_TEXT(fields_script, "orchestrator/session/page/fields.js");
EMBED_TEXT(observer_script, "orchestrator/session/page/observer.js");
EMBED_TEXT(page_files_script, "orchestrator/session/page/page_files.js");
EMBED_TEXT(picture_aids_script, "orchestrator/session/page/picture_aids.js");
EMBED_TEXT(takeover_aids_script, "orchestrator/session/page/takeover_aids.js");
EMBED_TEXT(titles_script, "orchestrator/session/page/titles.js");

struct observer {
    struct session *session;
    /* For each target, a map from the id and the unique id of each of the host's execution contexts
     * to the CDP session that it is on. */
    json_t *contexts;
    struct subscribers subscribers;
};

void observer_subscribe(struct observer *observer, const struct observer_events *events,
                        void *user) {
    subscribers_add(&observer->subscribers, events, user);
}

void observer_add_script(const struct session *session, const struct target *target,
                         const char *source) {
    cdp_call(session->pipe, target->session, "Page.addScriptToEvaluateOnNewDocument",
             json_pack("{so ss sb}", "source",
                       json_sprintf("%s\n//# sourceURL=" OBSERVER_SCRIPT_URL, source), "worldName",
                       session->world, "runImmediately", true),
             NULL, NULL);
}

static void on_target_attached(void *user, const struct target *target) {
    struct session *session = ((struct observer *)user)->session;
    if (target->is_worker)
        return;
    cdp_call(session->pipe, target->session, "Runtime.enable", NULL, NULL, NULL);
    cdp_call(session->pipe, target->session, "Runtime.addBinding",
             json_pack("{ss ss}", "name", session->world, "executionContextName", session->world),
             NULL, NULL);
    AUTO_FREE char *source = memory_format(
        "{ const binding = '%s', fields = " OBSERVER_FIELDS " = (%.*s)();" OBSERVER_SEND
        " = globalThis[binding] || " OBSERVER_SEND ";"
        "(%.*s)(binding, %zu); (%.*s)(%d, fields); (%.*s)(binding, fields);" OBSERVER_AIDS
        " = (%.*s)(binding, fields); (%.*s)(binding); (%.*s)(binding, fields); }",
        session->world, OBSERVER_FUNCTION(fields_script), OBSERVER_FUNCTION(page_files_script),
        OBSERVER_FILES_LIMIT, OBSERVER_FUNCTION(picture_aids_script), OBSERVER_PERSON_TWIST,
        OBSERVER_FUNCTION(documents_script), OBSERVER_FUNCTION(takeover_aids_script),
        OBSERVER_FUNCTION(titles_script), OBSERVER_FUNCTION(observer_script));
    observer_add_script(session, target, source);
}

static void on_target_detached(void *user, const struct target *target) {
    json_object_del(((struct observer *)user)->contexts, target->id);
}

size_t observer_ask(const struct observer *observer, const char *target, const char *expression,
                    cdp_reply_fn *on_reply, void *user) {
    const char *context;
    json_t *cdp_session;
    int64_t id = 0;
    size_t asked = 0;
    json_object_foreach (json_object_get(observer->contexts, target), context, cdp_session)
        if (text_to_number(span_of(context), 1, INT32_MAX, &id))
            asked += cdp_call(
                observer->session->pipe, json_string_value(cdp_session), "Runtime.evaluate",
                json_pack("{ss sI}", "expression", expression, "contextId", (json_int_t)id),
                on_reply, user);
    return asked;
}

void observer_evaluate(const struct observer *observer, const char *target,
                       const char *expression) {
    observer_ask(observer, target, expression, NULL, NULL);
}

json_t *observer_describe(const struct journal *journal, const struct page_report *report) {
    struct span place = json_span(json_at(report->fields, "place"));
    return json_pack(
        "{si so so so*}", "tab", report->target->tab, "role",
        json_clean_span(json_span(json_at(report->fields, "role")), ROLE_LIMIT), "name",
        journal_text(journal, json_span(json_at(report->fields, "name")), OBSERVER_NAME_LIMIT),
        "place", report->with_place && place.len ? json_clean_span(place, PLACE_LIMIT) : NULL);
}

struct context_key {
    char text[CDP_ID_SIZE + 16];
};

/* `value` is an id, however its number is written, or a unique id. */
static struct context_key key_of(struct span value) {
    struct context_key key = {""};
    double number = 0;
    if (cdp_number(value, &number))
        snprintf(key.text, sizeof key.text, "%.0f", number);
    else if (!cdp_string(value, key.text, sizeof key.text) && value.data)
        TEXT_SET(key.text, UNREADABLE);
    return key;
}

static bool is_own_context(const struct observer *observer, const char *target, struct span id) {
    return json_object_get(json_object_get(observer->contexts, target), key_of(id).text) != NULL;
}

static bool announces_own_context(const struct observer *observer,
                                  const struct cdp_message *event) {
    return text_equals(event->method, "Runtime.executionContextCreated") &&
           cdp_string_equals(cdp_find(event->params, "context.name"), observer->session->world);
}

/* For an event that a script fired, observer.js writes to the console instead of calling its
 * binding, because only a console message comes with the stack. */
static bool is_report_with_stack(const struct cdp_message *event) {
    if (!text_equals(event->method, "Runtime.consoleAPICalled") ||
        !cdp_string_equals(cdp_find(event->params, "type"), "debug"))
        return false;
    struct cdp_walk frames = cdp_walk_begin(cdp_find(event->params, "stackTrace.callFrames"));
    return cdp_walk_next(&frames) &&
           cdp_string_equals(cdp_find(frames.value, "url"), OBSERVER_SCRIPT_URL);
}

static bool filter(void *user, const char *method, struct cdp_message *message,
                   struct bytes *scratch) {
    (void)method;
    (void)scratch;
    if (text_equals(message->method, "Console.messageAdded"))
        return !cdp_string_equals(cdp_find(message->params, "message.url"), OBSERVER_SCRIPT_URL);
    return !announces_own_context(user, message) && !is_report_with_stack(message);
}

/* A binding is put into every world, the observer's too, over any global of the same name. */
static bool binds_needed_global(const struct cdp_command *command) {
    static const char needed[] =
        "Boolean CSSStyleSheet ClipboardEvent Comment DOMMatrix DataTransfer Date Element Event "
        "FileReader "
        "HTMLFormElement HTMLImageElement HTMLInputElement HTMLSelectElement JSON Map Math "
        "MutationObserver Node NodeFilter NodeList Number Object OffscreenCanvas "
        "PerformanceObserver "
        "Promise Range RegExp SVGElement Set ShadowRoot String Symbol Text WeakMap WeakSet "
        "addEventListener clearInterval clearTimeout console document getComputedStyle globalThis "
        "innerHeight innerWidth origin parseFloat performance requestAnimationFrame scrollX "
        "scrollY "
        "setInterval setTimeout undefined visualViewport";
    char name[32];
    return command_is(command, "Runtime.addBinding") &&
           cdp_string(cdp_find_last(command->message->params, "name"), name, sizeof name) &&
           text_has_word(needed, name);
}

static bool names_own_world(const struct observer *observer, const char *target, const char *key,
                            struct span value) {
    if (text_has_word("contextId executionContextId uniqueContextId", key))
        return is_own_context(observer, target, value) ||
               text_equals(key_of(value).text, UNREADABLE);
    return text_has_word("worldName executionContextName name", key) &&
           cdp_string_equals(value, observer->session->world);
}

static bool admit(void *user, const struct cdp_command *command, struct error *err) {
    for (struct cdp_walk walk = cdp_walk_begin(command->message->params); cdp_walk_next(&walk);) {
        char key[24];
        cdp_string(walk.key, key, sizeof key);
        if (*key && names_own_world(user, command->target, key, walk.value))
            return error_set(err, ERR_NOT_FOUND, "Cannot find context with specified id");
    }
    if (binds_needed_global(command))
        return error_set(
            err, ERR_DENIED,
            "it would replace a global that the log's observer needs; use another name");
    return true;
}

static void track_contexts(struct observer *observer, const char *target,
                           const struct cdp_message *event) {
    json_t *contexts = json_object_get(observer->contexts, target);
    if (announces_own_context(observer, event)) {
        if (!contexts)
            json_object_set_new(observer->contexts, target, contexts = json_object());
        json_object_set_new(contexts, key_of(cdp_find(event->params, "context.id")).text,
                            json_string(event->session));
        json_object_set_new(contexts, key_of(cdp_find(event->params, "context.uniqueId")).text,
                            json_string(event->session));
    } else if (text_equals(event->method, "Runtime.executionContextDestroyed")) {
        json_object_del(contexts, key_of(cdp_find(event->params, "executionContextId")).text);
        json_object_del(contexts, key_of(cdp_find(event->params, "executionContextUniqueId")).text);
    } else if (text_equals(event->method, "Runtime.executionContextsCleared")) {
        json_object_clear(contexts);
    }
}

static void pass_report_on(struct observer *observer, const struct target *target,
                           const struct cdp_message *event) {
    struct error err;
    json_auto_t *params = cdp_parse(event->params, &err);
    const json_t *written = json_object_get(params, "payload");
    if (!written)
        written = json_object_get(json_array_get(json_object_get(params, "args"), 0), "value");
    json_auto_t *fields = cdp_parse(json_span(written), &err);
    struct page_report report = {.target = target,
                                 .context = json_int_or(params, "executionContextId", 0),
                                 .type = json_text_or(fields, "type", ""),
                                 .fields = fields,
                                 .stack = cdp_find(event->params, "stackTrace"),
                                 .with_place =
                                     session_archive_mode(observer->session) == ARCHIVE_FULL};
    SUBSCRIBERS_EMIT(&observer->subscribers, observer_events, on_report, &report);
}

static void on_target_event(void *user, const struct target *target,
                            const struct cdp_message *event) {
    struct observer *observer = user;
    track_contexts(observer, target->id, event);
    if (!text_equals(event->method, "Runtime.bindingCalled") && !is_report_with_stack(event))
        return;
    if (is_own_context(observer, target->id, cdp_find(event->params, "executionContextId")))
        pass_report_on(observer, target, event);
}

struct observer *observer_new(struct session *session, struct tabs *tabs) {
    static const struct tabs_events events = {.on_attached = on_target_attached,
                                              .on_detached = on_target_detached,
                                              .on_target_event = on_target_event};
    struct observer *observer = memory_new(sizeof *observer);
    *observer = (struct observer){.session = session, .contexts = json_object()};
    tabs_subscribe(tabs, &events, observer);
    return observer;
}

static void destroy(void *user) {
    struct observer *observer = user;
    json_decref(observer->contexts);
    free(observer);
}

const struct part observer_part = {.free = destroy};
const struct command_handler observer_commands = {.admit = admit, .filter = filter};
