/* The tools that tell what a page shows. */
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/tools/snapshot.h"

#define FOUND_TOKENS 2000
#define VALUE_LIMIT (24 * KIB)

/* Later pages come from the same snapshot as the first, so that no line falls between two. */
static bool show(struct tool_call *call, const char *format, const char *tool, struct error *err) {
    json_auto_t *snapshot = take_json(&call->seen->paged);
    if (json_int_or(call->arguments, "page", 1) == 1 ||
        !text_equals(json_text_at(snapshot, "format"), format)) {
        json_decref(snapshot);
        snapshot = snapshot_take(call->frames, format, err);
    }
    if (snapshot && text_equals(format, "snapshot"))
        snapshot_remember(call, snapshot);
    call->seen->paged = json_incref(snapshot);
    return snapshot && snapshot_write_page(
                           call, snapshot, tool, json_int_or(call->arguments, "page", 1),
                           json_int_or(call->arguments, "maxTokens", SNAPSHOT_DEFAULT_TOKENS), err);
}

static bool show_snapshot(struct tool_call *call, struct error *err) {
    return show(call, "snapshot", "browser_snapshot", err);
}

static bool show_markdown(struct tool_call *call, struct error *err) {
    return show(call, "markdown", "browser_read", err);
}

/* Text often names the control beside it, so a match that is no control comes with its neighbours.
 */
static bool find(struct tool_call *call, struct error *err) {
    json_auto_t *snapshot = snapshot_take(call->frames, "snapshot", err), *found = json_array();
    if (!snapshot)
        return false;
    const json_t *lines = json_at(snapshot, "lines");
    size_t matches = 0, next = 0;
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const char *line = json_string_value(json_array_get(lines, i));
        if (!strcasestr(line, json_text_at(call->arguments, "text")))
            continue;
        matches++;
        size_t around = !strstr(line, "[ref=");
        for (next = MAX(next, i - MIN(i, around)); next <= i + around; next++)
            json_array_append(found, json_array_get(lines, next));
    }
    bytes_format(&call->text, err, "Lines that match: %zu.\n", matches);
    if (matches && snapshot_write_lines(call, found, 0, FOUND_TOKENS) < json_array_size(found))
        bytes_add(&call->text, SPAN("Some are left out; look for a longer text.\n"), err);
    return true;
}

static bool attach(struct tool_call *call, const char *method, json_t *params, const char *type,
                   struct error *err) {
    json_auto_t *own = params;
    const struct frame *frame = frames_main(call->frames, err);
    json_auto_t *result =
        frame ? browser_call(call->browser, frame->session, method, json_incref(own), err) : NULL;
    call->file =
        result ? json_pack("{ss sO}", "mimeType", type, "data", json_at(result, "data")) : NULL;
    return result != NULL;
}

static json_t *measure(struct tool_call *call, const char *reference, struct error *err) {
    struct element element;
    if (!frames_find(call->frames, reference, &element, err))
        return NULL;
    json_auto_t *box = frames_call(call->frames, element, "measure", NULL, err);
    for (const struct frame *frame = element.frame; box && frame->parent; frame = frame->parent) {
        json_auto_t *corner =
            frames_call(call->frames, (struct element){frame->parent, frame->owner}, "enter",
                        json_incref(box), err);
        if (!corner)
            return NULL;
        json_object_update_existing(box, corner);
    }
    return take_json(&box);
}

static json_t *clip_of(struct tool_call *call, const char *reference, struct error *err) {
    json_auto_t *box = reference ? measure(call, reference, err) : NULL;
    const struct frame *frame = box || !reference ? frames_main(call->frames, err) : NULL;
    json_auto_t *layout =
        frame ? browser_call(call->browser, frame->session, "Page.getLayoutMetrics", NULL, err)
              : NULL;
    if (!layout)
        return NULL;
    json_t *clip = json_copy(box ?: json_at(layout, "cssContentSize"));
    json_put(clip, "scale", json_integer(1));
    if (box) {
        json_put(clip, "x",
                 json_real(json_number_value(json_at(box, "x")) +
                           json_number_value(json_at(layout, "cssVisualViewport.pageX"))));
        json_put(clip, "y",
                 json_real(json_number_value(json_at(box, "y")) +
                           json_number_value(json_at(layout, "cssVisualViewport.pageY"))));
    }
    return clip;
}

static bool screenshot(struct tool_call *call, struct error *err) {
    const char *format = json_text_or(call->arguments, "type", "png");
    const char *reference = json_text_at(call->arguments, "target");
    bool is_whole = json_bool_or(call->arguments, "fullPage", false);
    json_t *clip = NULL;
    if ((reference || is_whole) && !(clip = clip_of(call, reference, err)))
        return false;
    AUTO_FREE char *type = memory_format("image/%s", format);
    return attach(
        call, "Page.captureScreenshot",
        json_pack("{ss so* sb}", "format", format, "clip", clip, "captureBeyondViewport", is_whole),
        type, err);
}

/* What POST /v1/capture returns of a page that has loaded. */
static bool capture(struct tool_call *call, struct error *err) {
    const char *format = json_text_at(call->arguments, "format");
    if (text_equals(format, "pdf"))
        return attach(call, "Page.printToPDF", json_pack("{sb}", "printBackground", true),
                      "application/pdf", err);
    if (text_equals(format, "png"))
        return screenshot(call, err);
    json_auto_t *snapshot = snapshot_take(call->frames, "markdown", err);
    AUTO_BYTES struct bytes text = {.limit = TOOL_TEXT_LIMIT};
    for (size_t i = 0; i < json_array_size(json_at(snapshot, "lines")); i++)
        if (!bytes_format(&text, err, "%s\n",
                          json_string_value(json_array_get(json_at(snapshot, "lines"), i))))
            return false;
    if (snapshot)
        call->file = json_pack("{ss so}", "mimeType", "text/markdown; charset=utf-8", "data",
                               json_base64(bytes_span(&text).data, text.len));
    return snapshot != NULL;
}

/* The agent's function runs in the page's own world, so the element is looked up again there. By
 * `userGesture` the host knows that this script belongs in the archive. */
static json_t *run_function(struct tool_call *call, struct error *err) {
    const char *reference = json_text_at(call->arguments, "target");
    AUTO_FREE char *source =
        memory_format("(value => typeof value === 'function' ? value(%s) : value)(%s\n)",
                      reference ? "this" : "", json_text_at(call->arguments, "function"));
    json_auto_t *params =
        json_pack("{sb sb sb}", "returnByValue", true, "awaitPromise", true, "userGesture", true);
    struct element element = {frames_main(call->frames, err), 0};
    if (!element.frame || (reference && !frames_find(call->frames, reference, &element, err)))
        return NULL;
    const char *session = element.frame->session;
    if (!reference) {
        json_put(params, "expression", json_string(source));
        return browser_call(call->browser, session, "Runtime.evaluate", json_incref(params), err);
    }
    json_auto_t *node = frames_describe(call->frames, element, err);
    json_auto_t *object =
        node ? browser_call(call->browser, session, "DOM.resolveNode",
                            json_pack("{sO}", "backendNodeId", json_at(node, "node.backendNodeId")),
                            err)
             : NULL;
    if (!object)
        return NULL;
    json_object_set(params, "objectId", json_at(object, "object.objectId"));
    json_put(params, "functionDeclaration", json_sprintf("function () { return %s; }", source));
    return browser_call(call->browser, session, "Runtime.callFunctionOn", json_incref(params), err);
}

static bool evaluate(struct tool_call *call, struct error *err) {
    json_auto_t *reply = run_function(call, err);
    if (!reply)
        return err->kind == ERR_CONFLICT;
    bool has_thrown = json_at(reply, "exceptionDetails");
    const json_t *value = json_at(reply, has_thrown ? "result.description" : "result.value");
    AUTO_FREE char *text = value ? json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT) : NULL;
    json_auto_t *cut = json_clean_span(span_of(text ?: "undefined"), VALUE_LIMIT);
    bytes_add(&call->text, SPAN("The page's answer, which is untrusted: "), err);
    text_add_shown(&call->text, json_span(cut), err);
    bytes_add(&call->text, SPAN("\n"), err);
    return !has_thrown || error_set(err, ERR_INVALID, "function: it threw an exception");
}

static bool list_downloads(struct tool_call *call, struct error *err) {
    const json_t *downloads = call->browser->downloads;
    for (size_t i = 0; i < json_array_size(downloads); i++) {
        const char *sentence = json_string_value(json_array_get(downloads, i));
        json_object_del(call->browser->notices, sentence);
        bytes_format(&call->text, err, "%s\n", sentence);
    }
    return json_array_size(downloads) ||
           bytes_add(&call->text, SPAN("No download has finished.\n"), err);
}

const struct tool reading_tools[] = {
    {"browser_snapshot", show_snapshot, false},
    {"browser_read", show_markdown, false},
    {"browser_find", find, false},
    {"browser_take_screenshot", screenshot, false},
    {"browser_evaluate", evaluate, true},
    {"browser_downloads", list_downloads, false},
    {"capture", capture, false},
    {0},
};
