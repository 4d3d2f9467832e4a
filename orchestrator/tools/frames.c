#include "orchestrator/tools/frames.h"

#include "base/embed.h"
#include "base/memory.h"
#include "base/text.h"

EMBED_TEXT(tools_fields_script, "orchestrator/session/page/fields.js");
EMBED_TEXT(visibility_script, "orchestrator/session/page/visibility.js");
EMBED_TEXT(tree_script, "orchestrator/tools/page/tree.js");
EMBED_TEXT(references_script, "orchestrator/tools/page/references.js");
EMBED_TEXT(formats_script, "orchestrator/tools/page/formats.js");
EMBED_TEXT(controls_script, "orchestrator/tools/page/controls.js");

static bool is_stale(struct error *err) {
    return error_set(err, ERR_NOT_FOUND,
                     "the element is no longer on the page; take a new browser_snapshot, and use "
                     "a ref from that");
}

struct frame *frames_main(struct frames *frames, struct error *err) {
    const struct tab *tab = frames->browser->current;
    if (!tab) {
        error_set(err, ERR_NOT_FOUND, "no tab is open; use browser_navigate");
        return NULL;
    }
    if (frames->document != tab->document) {
        frames->document = tab->document;
        frames->count = 1;
        frames->all[0] = (struct frame){0};
        TEXT_SET(frames->all[0].id, tab->id);
        TEXT_SET(frames->all[0].session, tab->session);
    }
    return &frames->all[0];
}

static json_t *create_world(struct frames *frames, const struct frame *frame, struct error *err) {
    return browser_call(frames->browser, frame->session, "Page.createIsolatedWorld",
                        json_pack("{ss ss}", "frameId", frame->id, "worldName", "tools"), err);
}

/* A frame of another site is a target of its own, and a navigation can change which it is. */
static json_t *enter(struct frames *frames, struct frame *frame, struct error *err) {
    json_t *world = create_world(frames, frame, err);
    if (world || !frame->parent || err->kind != ERR_INVALID)
        return world;
    json_auto_t *attached =
        browser_call(frames->browser, NULL, "Target.attachToTarget",
                     json_pack("{ss sb}", "targetId", frame->id, "flatten", true), err);
    TEXT_SET(frame->session, json_text_or(attached, "sessionId", frame->parent->session));
    return create_world(frames, frame, err);
}

/* The world keeps the script, so that references outlast a visit to another tab. */
static bool install(struct frames *frames, struct frame *frame, struct error *err) {
    json_auto_t *world = enter(frames, frame, err);
    if (!world)
        return false;
    AUTO_FREE char *source = memory_format(
        "globalThis[Symbol.for('tools')] ||= (() => {\nconst makeFields = %s\n"
        "const makeVisibility = %s\nconst makeTree = %s\nconst makeReferences = %s\n"
        "const makeFormats = %s\nconst makeControls = %s\n"
        "const fields = makeFields(), tree = makeTree(fields, makeVisibility());\n"
        "return makeControls(fields, tree, makeReferences(tree), makeFormats(tree));\n})()",
        tools_fields_script, visibility_script, tree_script, references_script, formats_script,
        controls_script);
    json_auto_t *made = browser_call(frames->browser, frame->session, "Runtime.evaluate",
                                     json_pack("{ss sO}", "expression", source, "contextId",
                                               json_at(world, "executionContextId")),
                                     err);
    TEXT_SET(frame->script, json_text_at(made, "result.objectId"));
    return made != NULL;
}

static json_t *call_script(struct frames *frames, struct element element, const char *name,
                           json_t *options, struct error *err) {
    return browser_call(
        frames->browser, element.frame->session, "Runtime.callFunctionOn",
        json_pack("{ss ss s[{ss}{sI}{sO?}] sb sb}", "objectId", element.frame->script,
                  "functionDeclaration", "function (...all) { return this.call(...all); }",
                  "arguments", "value", name, "value", (json_int_t)element.number, "value", options,
                  "returnByValue", !text_equals(name, "element"), "awaitPromise", true),
        err);
}

/* Returns a RemoteObject. A script that has gone with its document is installed again. */
static json_t *call(struct frames *frames, struct element element, const char *name,
                    json_t *options, struct error *err) {
    bool is_installed = *element.frame->script;
    json_auto_t *reply = is_installed ? call_script(frames, element, name, options, err) : NULL;
    if (!reply && (!is_installed || err->kind == ERR_INVALID) &&
        install(frames, element.frame, err))
        reply = call_script(frames, element, name, options, err);
    if (!reply && element.number && err->kind == ERR_INVALID)
        is_stale(err);
    if (!json_at(reply, "exceptionDetails"))
        return json_incref(json_at(reply, "result"));
    struct span what = json_span(json_at(reply, "result.description"));
    what = span_cut(&what, '\n');
    error_set(err, ERR_SYSTEM, "the page could not be read (%.*s); try a screenshot",
              (int)MIN(what.len, 200), what.data ?: "");
    return NULL;
}

json_t *frames_read(struct frames *frames, struct frame *frame, const char *format,
                    struct error *err) {
    json_auto_t *options =
        json_pack("{ss ss sO sI}", "format", format, "prefix", frame->prefix, "maskFields",
                  frames->mask_fields, "next", (json_int_t)frames->next_number);
    json_auto_t *result = call(frames, (struct element){frame, 0}, "read", options, err);
    frames->next_number = json_int_or(result, "value.next", frames->next_number);
    return json_incref(json_at(result, "value"));
}

/* Reading the page gives a replaced element's number to its successor. */
json_t *frames_call(struct frames *frames, struct element element, const char *name,
                    json_t *options, struct error *err) {
    json_auto_t *own = options;
    json_auto_t *result = call(frames, element, name, own, err);
    if (json_at(result, "value.isStale")) {
        json_decref(frames_read(frames, element.frame, "snapshot", err));
        json_decref(result);
        result = call(frames, element, name, own, err);
    }
    if (!json_at(result, "value.isStale"))
        return json_incref(json_at(result, "value"));
    is_stale(err);
    return NULL;
}

json_t *frames_describe(struct frames *frames, struct element element, struct error *err) {
    json_auto_t *object = call(frames, element, "element", NULL, err);
    if (object && !text_equals(json_text_at(object, "subtype"), "node"))
        is_stale(err);
    else if (object)
        return browser_call(frames->browser, element.frame->session, "DOM.describeNode",
                            json_pack("{sO}", "objectId", json_at(object, "objectId")), err);
    return NULL;
}

struct frame *frames_inside(struct frames *frames, struct element owner, struct error *err) {
    json_auto_t *described = frames_describe(frames, owner, err);
    const char *id = json_text_at(described, "node.frameId");
    for (size_t i = 1; i < frames->count; i++)
        if (text_equals(frames->all[i].id, id))
            return &frames->all[i];
    if (!id || frames->count == FRAMES_MAX) {
        error_set(err, ERR_LIMIT, "it has no document, or the page has too many frames");
        return NULL;
    }
    struct frame *frame = &frames->all[frames->count];
    *frame = (struct frame){.parent = owner.frame, .owner = owner.number};
    TEXT_SET(frame->id, id);
    TEXT_SET(frame->session, owner.frame->session);
    snprintf(frame->prefix, sizeof frame->prefix, "f%d", (int)frames->count++);
    return frame;
}

bool frames_find(struct frames *frames, const char *reference, struct element *out,
                 struct error *err) {
    struct span number = span_of(reference), prefix = span_cut(&number, 'e');
    int64_t index = 0;
    bool has_frame =
        span_starts(prefix, "f") && text_to_number(span_from(prefix, 1), 1, INT32_MAX, &index);
    if ((prefix.len && !has_frame) || !text_to_number(number, 1, (int64_t)1 << 50, &out->number))
        return error_set(err, ERR_INVALID,
                         "target: must be a ref from browser_snapshot, such as e12");
    if (!frames_main(frames, err))
        return false;
    if ((size_t)index >= frames->count)
        return is_stale(err);
    out->frame = &frames->all[index];
    return true;
}
