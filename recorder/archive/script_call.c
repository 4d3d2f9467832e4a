#include "recorder/archive/script_call.h"

#include "base/memory.h"
#include "base/text.h"
#include "recorder/masking/marks.h"

#define PLAYWRIGHT_WRAPPER "(utilityScript, ...args) => utilityScript.evaluate(...args)"
#define PUPPETEER_ORIGIN "\n//# sourceURL=pptr:"
#define HANDLE "(an object in the page)"

/* Playwright writes an object as {o: [{k, v}]}, an array as {a: []}, and null as {v: "null"}. */
static json_t *from_playwright(json_t *value) {
    size_t index;
    json_t *item, *plain;
    if (!json_is_object(value))
        return json_incref(value) ?: json_null();
    if (json_at(value, "o")) {
        plain = json_object();
        json_array_foreach (json_at(value, "o"), index, item)
            json_object_set_new(plain, json_text_or(item, "k", ""),
                                from_playwright(json_at(item, "v")));
    } else if (json_at(value, "a")) {
        plain = json_array();
        json_array_foreach (json_at(value, "a"), index, item)
            json_array_append_new(plain, from_playwright(item));
    } else if (text_has_word("undefined null", json_text_or(value, "v", "?"))) {
        plain = json_null();
    } else {
        plain = json_at(value, "h") ? json_string(HANDLE) : json_incref(value);
    }
    return plain;
}

static json_t *plain_arguments(const json_t *written) {
    json_t *values = json_array(), *item;
    size_t index;
    json_array_foreach (written, index, item) {
        json_t *value = json_at(item, "value") ?: json_at(item, "unserializableValue");
        json_array_append_new(values, json_at(item, "objectId") ? json_string(HANDLE) : json_incref(value) ?: json_null());
    }
    return values;
}

/* Takes `arguments`. */
static void replace(struct script_call *call, json_t *source, json_t *arguments) {
    json_incref(source);
    script_call_clear(call);
    *call = (struct script_call){source, .arguments = arguments};
}

static json_t *slice(const json_t *values, size_t from, size_t count,
                     json_t *(*convert)(json_t *)) {
    json_t *part = json_array();
    for (size_t i = from; i < json_array_size(values) && i - from < count; i++)
        json_array_append_new(part, convert(json_array_get(values, i)));
    while (json_is_null(json_array_get(part, json_array_size(part) - 1)))
        json_array_remove(part, json_array_size(part) - 1);
    return part;
}

static bool has_any(const json_t *source, const char *const *parts) {
    while (*parts && !span_contains(json_span(source), *parts))
        parts++;
    return *parts != NULL;
}

static bool is_playwrights_own(const json_t *source) {
    static const char *const starts[] = {
        "(injected",
        "async (injected",
        "([injected",
        "async ([injected",
        "(r) => ({ log: r.log",
        "(function inPagePrepareForScreenshots",
        "window.__pwCleanupScreenshot",
        "() => {\n      const result = (() => ({ width: window.innerWidth",
        "() => {\n            let retVal = \"\";"};
    static const char *const whole[] = {"(r) => r.element",
                                        "(h) => h.stop()",
                                        "(h) => h.result",
                                        "(h) => h.abort()",
                                        "() => document.title",
                                        "document.fonts.ready",
                                        "() => ({ width: innerWidth, height: innerHeight })",
                                        NULL};
    for (size_t i = 0; i < COUNT(starts); i++)
        if (span_starts(json_span(source), starts[i]))
            return true;
    return text_listed(json_string_value(source), whole);
}

static void unwrap_playwright(struct script_call *call) {
    enum { SOURCE = 3, COUNTED, FIRST };
    json_t *source = json_array_get(call->arguments, SOURCE);
    size_t count = (size_t)json_integer_value(json_array_get(call->arguments, COUNTED));
    if (!json_is_string(source))
        return;
    replace(call, source, slice(call->arguments, FIRST, count, from_playwright));
    json_t *awaited = json_array_get(call->arguments, 1); /* by waitForFunction */
    if (is_playwrights_own(call->source) && json_text_at(awaited, "expression")) {
        json_auto_t *argument = json_pack("[O?]", json_at(awaited, "arg"));
        replace(call, json_at(awaited, "expression"), slice(argument, 0, 1, json_incref));
    }
    call->is_library = is_playwrights_own(call->source);
}

/* Puppeteer ends each script with a comment that says where in its caller's code it stands. */
static void unwrap_puppeteer(struct script_call *call, const char *origin) {
    static const char *const own_conditions[] = {"PuppeteerUtil", "isNativeFormControl", NULL};
    const char *text = json_string_value(call->source);
    bool is_library =
        text_starts(origin, PUPPETEER_ORIGIN "internal") || strstr(origin, "puppeteer-core%2F");
    json_t *awaited = json_array_get(call->arguments, 1);
    if (is_library && strstr(text, "Poller, createFunction }, fn,") && json_is_string(awaited) &&
        !has_any(awaited, own_conditions)) {
        replace(call, awaited, slice(call->arguments, 2, SIZE_MAX, json_incref));
        return;
    }
    json_auto_t *bare = json_stringn(text, (size_t)(origin - text));
    replace(call, bare, json_incref(call->arguments));
    call->is_library = is_library;
}

static bool is_injected_module(struct span source) {
    struct span start = {source.data, source.len < 100 ? source.len : 100};
    return !source.len || span_starts(source, "//# sourceURL=pptr:internal") ||
           (source.len > 4 * KIB && span_contains(start, "const module = {};")) ||
           span_contains(start, "globalThis['__playwright__binding__controller__']");
}

struct script_call script_call_read(json_t *source, struct span arguments) {
    /* If the field is never reached, nobody learns that this text is a password. */
    static const char *const fills_field[] = {"injected.fill(", "(input, newValue)", NULL};
    json_auto_t *written = arguments.len
                               ? json_loadb(arguments.data, arguments.len, JSON_ALLOW_NUL, NULL)
                               : json_array();
    struct script_call call = {json_incref(source),
                               .arguments = written ? plain_arguments(written)
                                                    : json_clean_span(arguments, arguments.len)};
    const char *origin = strstr(json_string_value(source), PUPPETEER_ORIGIN);
    if (text_equals(json_string_value(source), PLAYWRIGHT_WRAPPER))
        unwrap_playwright(&call);
    else if (origin)
        unwrap_puppeteer(&call, origin);
    call.is_library |= is_injected_module(json_span(call.source));
    if (call.is_library && has_any(call.source, fills_field)) {
        json_decref(call.arguments);
        call.arguments = json_pack("[s]", MARK_PLAIN);
    }
    return call;
}

void script_call_clear(struct script_call *call) {
    json_decref(call->source);
    json_decref(call->arguments);
}
