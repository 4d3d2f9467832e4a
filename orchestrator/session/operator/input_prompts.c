#include "orchestrator/session/operator/input_prompts.h"

#include "base/memory.h"
#include "base/text.h"

#define VALUE_LIMIT 40

struct input_prompts {
    struct session *session;
    const struct tabs *tabs;
    const struct observer *observer;
    struct attachments *attachments;
    struct prompts *prompts;
};

static bool give_files(void *user, const json_t *kept, json_t *message, struct error *err) {
    struct input_prompts *self = user;
    json_t *paths = json_at(message, "files");
    struct action action = {"operator", json_text_at(message, "key"), "relay", "attach"};
    size_t most = json_bool_or(kept, "multiple", false) ? SIZE_MAX : 1;
    if (!json_array_size(paths) || json_array_size(paths) > most)
        return error_set(err, ERR_INVALID,
                         "files: give the browserPath of %s that you have uploaded",
                         most == 1 ? "one file" : "each file");
    if (!attachments_admit(self->attachments, paths, &action, err))
        return false;
    cdp_call(self->session->pipe, json_text_at(kept, "session"), "DOM.setFileInputFiles",
             json_pack("{sO sO}", "files", paths, "backendNodeId", json_at(kept, "node")), NULL,
             NULL);
    return true;
}

static void ask_for_files(struct input_prompts *self, const struct target *target,
                          struct span params) {
    static const struct prompt_handler handler = {.answer = give_files};
    bool multiple = cdp_string_equals(cdp_find(params, "mode"), "selectMultiple");
    double node = 0;
    if (!cdp_number(cdp_find(params, "backendNodeId"), &node)) /* showOpenFilePicker has no input */
        return;
    prompts_open(self->prompts,
                 (struct prompt){&handler, self,
                                 json_pack("{ss si sb}", "kind", "file", "tab", target->tab,
                                           "multiple", multiple),
                                 json_pack("{ss sI sb}", "session", target->session, "node",
                                           (json_int_t)node, "multiple", multiple)});
}

static bool give_value(void *user, const json_t *kept, json_t *message, struct error *err) {
    (void)err;
    const struct input_prompts *self = user;
    json_auto_t *values =
        json_pack("[Os]", json_at(kept, "token"), json_text_or(message, "text", ""));
    AUTO_FREE char *written = json_compact(values);
    AUTO_FREE char *call = memory_format(OBSERVER_AIDS ".pick(...%s)", written);
    observer_evaluate(self->observer, json_text_at(kept, "target"), call);
    return true;
}

static json_t *short_text(const struct page_report *report, const char *name) {
    return json_clean_span(span_of(json_text_or(report->fields, name, "")), VALUE_LIMIT);
}

static void on_report(void *user, const struct page_report *report) {
    static const struct prompt_handler handler = {.answer = give_value};
    struct input_prompts *self = user;
    if (!text_equals(report->type, "picker") || !session_holder(self->session))
        return;
    json_t *shown = observer_describe(self->session->journal, report);
    json_object_del(shown, "role");
    json_object_update_new(
        shown, json_pack("{ss so so so so}", "kind", "picker", "input", short_text(report, "input"),
                         "value", short_text(report, "value"), "min", short_text(report, "min"),
                         "max", short_text(report, "max")));
    json_t *kept =
        json_pack("{ss so}", "target", report->target->id, "token", short_text(report, "token"));
    prompts_open(self->prompts, (struct prompt){&handler, self, shown, kept});
}

static void tell_target(const struct input_prompts *self, const struct target *target) {
    bool is_held = session_holder(self->session) != NULL;
    if (target->is_worker)
        return;
    cdp_call(self->session->pipe, target->session, "Page.setInterceptFileChooserDialog",
             json_pack("{sb}", "enabled", is_held), NULL, NULL);
    observer_evaluate(self->observer, target->id,
                      is_held ? OBSERVER_AIDS ".setHeld(true)" : OBSERVER_AIDS ".setHeld(false)");
}

static void on_control_changed(void *user) {
    const struct input_prompts *self = user;
    for (const struct target *target = NULL; (target = tabs_next(self->tabs, target));)
        tell_target(self, target);
}

static void on_target_event(void *user, const struct target *target,
                            const struct cdp_message *event) {
    struct input_prompts *self = user;
    if (!session_holder(self->session))
        return;
    if (text_equals(event->method, "Page.fileChooserOpened"))
        ask_for_files(self, target, event->params);
    else if (text_equals(event->method, "Runtime.executionContextCreated"))
        tell_target(self, target);
}

struct input_prompts *input_prompts_new(struct session *session, struct tabs *tabs,
                                        struct observer *observer, struct attachments *attachments,
                                        struct prompts *prompts) {
    static const struct session_events session_events = {.on_control_changed = on_control_changed};
    static const struct tabs_events tabs_events = {.on_target_event = on_target_event};
    static const struct observer_events observer_events = {.on_report = on_report};
    struct input_prompts *self = memory_new(sizeof *self);
    *self = (struct input_prompts){session, tabs, observer, attachments, prompts};
    session_subscribe(session, &session_events, self);
    tabs_subscribe(tabs, &tabs_events, self);
    observer_subscribe(observer, &observer_events, self);
    return self;
}

const struct part input_prompts_part = {.free = free};
