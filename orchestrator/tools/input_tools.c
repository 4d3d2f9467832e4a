/* The tools that use the mouse and the keyboard. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "cdp/input.h"
#include "orchestrator/tools/tool.h"

#define ACTIONABLE_MS 5000
#define RETRY_MS 40

/* Sends events until one fails. */
struct sender {
    struct browser *browser;
    struct error *err;
    int modifiers;
    bool has_failed;
};

static void send_event(void *user, const char *method, json_t *params) {
    struct sender *sender = user;
    if (sender->modifiers)
        json_put(params, "modifiers", json_integer(sender->modifiers));
    if (sender->has_failed || sender->browser->has_lost_tab)
        json_decref(params);
    else
        sender->has_failed = !browser_do(sender->browser, method, params, sender->err);
}

#define INPUT(sender) ((struct input_target){send_event, &(sender)})

/* A dialog, or a tab that closes, is the event's own effect. */
static bool was_sent(const struct sender *sender) {
    return !sender->has_failed || sender->err->kind == ERR_CONFLICT ||
           sender->browser->has_lost_tab;
}

/* A point in a frame is carried up to the main frame, and anything on the way may cover it. */
static json_t *try_once(struct frames *frames, struct element element, const char *step,
                        json_t *options, struct error *err) {
    json_t *answer = frames_call(frames, element, step, json_incref(options), err);
    for (const struct frame *frame = element.frame;
         frame->parent && json_at(answer, "x") && !json_at(answer, "wait"); frame = frame->parent)
        answer = frames_call(frames, (struct element){frame->parent, frame->owner}, "enter", answer,
                             err);
    return answer;
}

/* Repeats a step of page/controls.js until nothing is in its way. Takes `options`. */
static json_t *when_ready(struct tool_call *call, const char *reference, const char *step,
                          json_t *options, struct error *err) {
    json_auto_t *own = options;
    for (int64_t end_ms = clock_steady_ms() + ACTIONABLE_MS;;
         browser_sleep(call->browser, RETRY_MS)) {
        struct element element;
        if (!frames_find(call->frames, reference, &element, err))
            return NULL;
        json_auto_t *answer = try_once(call->frames, element, step, own, err);
        const char *obstacle = json_text_at(answer, "wait");
        if (answer && !obstacle && !json_at(answer, "error"))
            return take_json(&answer);
        if (obstacle && clock_steady_ms() < end_ms)
            continue;
        if (obstacle)
            error_set(err, ERR_LIMIT, "nothing was done, because after %d s %.400s",
                      ACTIONABLE_MS / 1000, obstacle);
        else if (answer)
            error_set(err, ERR_INVALID, "%.500s", json_text_or(answer, "error", ""));
        error_prefix(err, "%s", reference);
        return NULL;
    }
}

static bool aim(struct tool_call *call, const char *reference, bool may_be_disabled,
                struct point *out, struct error *err) {
    json_auto_t *answer = when_ready(call, reference, "aim",
                                     json_pack("{sb}", "mayBeDisabled", may_be_disabled), err);
    *out = (struct point){json_number_value(json_at(answer, "x")),
                          json_number_value(json_at(answer, "y"))};
    return answer != NULL;
}

static const char *target_of(const struct tool_call *call) {
    return json_text_at(call->arguments, "target");
}

static bool click_on(struct tool_call *call, const char *reference, const json_t *how,
                     struct error *err) {
    struct sender sender = {call->browser, .err = err};
    struct point at;
    if (!aim(call, reference, false, &at, err))
        return false;
    for (size_t i = 0; i < json_array_size(json_at(how, "modifiers")); i++)
        sender.modifiers |= input_modifier(json_span(json_array_get(json_at(how, "modifiers"), i)));
    for (int count = 1; count <= 1 + json_bool_or(how, "doubleClick", false); count++)
        input_click(INPUT(sender), at, json_text_or(how, "button", "left"), count);
    return was_sent(&sender);
}

static bool click(struct tool_call *call, struct error *err) {
    return click_on(call, target_of(call), call->arguments, err);
}

static bool hover(struct tool_call *call, struct error *err) {
    struct sender sender = {call->browser, .err = err};
    struct point at;
    if (!aim(call, target_of(call), true, &at, err))
        return false;
    input_move(INPUT(sender), at);
    return was_sent(&sender);
}

/* Aiming may scroll, so the start is aimed at last. */
static bool drag(struct tool_call *call, struct error *err) {
    const char *start = json_text_at(call->arguments, "startTarget");
    const char *end = json_text_at(call->arguments, "endTarget");
    struct sender sender = {call->browser, .err = err};
    struct point from, to, again;
    if (!aim(call, start, false, &from, err) || !aim(call, end, true, &to, err) ||
        !aim(call, start, false, &again, err))
        return false;
    if (again.x != from.x || again.y != from.y)
        return error_set(err, ERR_INVALID, "the two elements do not fit into the window together");
    input_drag(INPUT(sender), from, to);
    return was_sent(&sender);
}

static bool fill(struct tool_call *call, const char *reference, json_t *text, bool by_keys,
                 struct error *err) {
    struct sender sender = {call->browser, .err = err};
    json_auto_t *focused = when_ready(call, reference, "focus", NULL, err);
    if (!focused)
        return false;
    if (json_at(focused, "isPicker")) {
        json_auto_t *set =
            when_ready(call, reference, "setValue", json_pack("{sO}", "text", text), err);
        return set != NULL;
    }
    if (!json_string_length(text))
        input_press(INPUT(sender), "Delete");
    else if (by_keys)
        input_type(INPUT(sender), json_span(text));
    else
        input_insert(INPUT(sender), json_span(text));
    return was_sent(&sender);
}

static bool press(struct tool_call *call, const char *keys, struct error *err) {
    struct sender sender = {call->browser, .err = err};
    input_press(INPUT(sender), keys);
    return was_sent(&sender);
}

static bool submit_if_asked(struct tool_call *call, struct error *err) {
    return !json_bool_or(call->arguments, "submit", false) || press(call, "Enter", err);
}

static bool type(struct tool_call *call, struct error *err) {
    return fill(call, target_of(call), json_at(call->arguments, "text"),
                json_bool_or(call->arguments, "slowly", false), err) &&
           submit_if_asked(call, err);
}

static bool type_secret(struct tool_call *call, struct error *err) {
    json_auto_t *focused = when_ready(call, target_of(call), "focus", NULL, err);
    return focused &&
           browser_do(call->browser, "Vitrine.fillSecret",
                      json_pack("{sO}", "name", json_at(call->arguments, "name")), err) &&
           submit_if_asked(call, err);
}

static bool press_key(struct tool_call *call, struct error *err) {
    const char *keys = json_text_at(call->arguments, "key");
    if (!input_is_key(keys))
        return error_set(
            err, ERR_INVALID,
            "key: must be one character or a key's name, such as Enter, ArrowDown or Control+a");
    return press(call, keys, err);
}

static bool choose(struct tool_call *call, const char *reference, json_t *values,
                   struct error *err) {
    json_auto_t *done =
        when_ready(call, reference, "select", json_pack("{sO}", "values", values), err);
    return done != NULL;
}

static bool select_option(struct tool_call *call, struct error *err) {
    return choose(call, target_of(call), json_at(call->arguments, "values"), err);
}

static bool fill_field(struct tool_call *call, const json_t *field, struct error *err) {
    const char *reference = json_text_at(field, "target"),
               *kind = json_text_or(field, "type", "textbox");
    json_t *value = json_at(field, "value");
    if (text_equals(kind, "combobox")) {
        json_auto_t *values = json_pack("[O]", value);
        return choose(call, reference, values, err);
    }
    if (!text_has_word("checkbox radio", kind))
        return fill(call, reference, value, false, err);
    if (!text_has_word("true false", json_string_value(value)))
        return error_set(err, ERR_INVALID, "value: must be \"true\" or \"false\" for a %s", kind);
    json_auto_t *state = when_ready(call, reference, "isChecked", NULL, err);
    if (!state)
        return false;
    bool is_right =
        json_bool_or(state, "isChecked", false) == span_equals(json_span(value), "true");
    return is_right || click_on(call, reference, NULL, err);
}

static bool fill_form(struct tool_call *call, struct error *err) {
    const json_t *fields = json_at(call->arguments, "fields");
    for (size_t i = 0; i < json_array_size(fields); i++)
        if (!fill_field(call, json_array_get(fields, i), err))
            return error_prefix(err, "the first %zu fields are filled, but not fields[%zu]", i, i);
    return true;
}

static bool upload(struct tool_call *call, struct error *err) {
    struct tab *tab = call->browser->current;
    json_auto_t *chooser = tab ? take_json(&tab->chooser) : NULL;
    json_t *paths = json_at(call->arguments, "paths");
    if (!chooser)
        return error_set(err, ERR_INVALID,
                         "the page has not asked for a file; click its file input first");
    return !json_array_size(paths) ||
           browser_do(call->browser, "DOM.setFileInputFiles",
                      json_pack("{sO sO*}", "files", paths, "backendNodeId",
                                json_at(chooser, "backendNodeId")),
                      err);
}

const struct tool input_tools[] = {
    {"browser_click", click, true},
    {"browser_hover", hover, true},
    {"browser_drag", drag, true},
    {"browser_type", type, true},
    {"browser_type_secret", type_secret, true},
    {"browser_press_key", press_key, true},
    {"browser_select_option", select_option, true},
    {"browser_fill_form", fill_form, true},
    {"browser_file_upload", upload, true},
    {0},
};
