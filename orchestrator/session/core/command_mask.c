#include "orchestrator/session/core/command_mask.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"

#define TYPED "[text for a field]"

static bool is_script(const char *text) {
    return strstr(text, "=>") || strstr(text, "function");
}

/* Where `text` next assigns to a field's value; NULL if it does not. */
static const char *find_assignment(const char *text) {
    while ((text = strstr(text, ".value"))) {
        text += strlen(".value");
        text += strspn(text, " ");
        if (text[0] == '=' && text[1] != '=')
            return text + 1 + strspn(text + 1, " ");
        if (text[0] == '+' && text[1] == '=')
            return text + 2 + strspn(text + 2, " ");
    }
    return NULL;
}

static bool script_fills_field(const char *text) {
    static const char *const signs[] = {".fill(", "insertText", "setValue", ".set.call("};
    for (size_t i = 0; i < COUNT(signs); i++)
        if (strstr(text, signs[i]))
            return true;
    return find_assignment(text) != NULL;
}

static bool fills_a_field(json_t *value) {
    const char *text = json_string_value(value), *key;
    bool fills = text && script_fills_field(text);
    size_t index;
    json_t *inner;
    json_object_foreach (value, key, inner)
        fills |= fills_a_field(inner);
    json_array_foreach (value, index, inner)
        fills |= fills_a_field(inner);
    return fills;
}

static void mask_assigned_literals(json_t *script) {
    AUTO_BYTES struct bytes out = {.limit = 2 * json_string_length(script) + KIB};
    const char *rest = json_string_value(script);
    struct error err;
    for (const char *at = rest; (at = find_assignment(at));) {
        if (!*at || !strchr("\"'`", *at))
            continue;
        char quote = *at++;
        bytes_append(&out, rest, (size_t)(at - rest), &err);
        bytes_add(&out, SPAN("***"), &err);
        while (*at && *at != quote)
            at += at[0] == '\\' && at[1] ? 2 : 1;
        rest = at;
    }
    bytes_add(&out, span_of(rest), &err);
    json_string_set_nocheck(script, bytes_span(&out).data);
}

static bool names_a_credential(const char *name) {
    char lower[32];
    span_copy(span_of(name), lower, sizeof lower);
    text_lower(lower);
    return (name && url_names_a_credential(span_of(name))) ||
           text_has_word("authorization proxy-authorization cookie set-cookie pw pwd pass pin otp",
                         lower);
}

struct walk {
    const char *method;
    const char *mark; /* for every string below, but for the scripts among them */
};

/* A name and its value stand side by side in headers, cookies and Playwright's arguments. */
static const char *mark_for(const struct walk *walk, const json_t *object, const char *key) {
    const char *name = json_text_or(object, "name", json_text_at(object, "k"));
    bool is_value = text_has_word("value v", key);
    if (names_a_credential(key))
        return "***";
    if (is_value && name && (names_a_credential(name) || strcasestr(walk->method, "cookie")))
        return "***";
    if (text_starts(walk->method, "Fetch.") &&
        text_has_word("postData body binaryResponseHeaders", key))
        return "[a body]";
    if (text_equals(key, "promptText") ||
        (text_starts(walk->method, "Input.") && text_equals(key, "text")))
        return TYPED;
    return text_has_word("k objectId", key) ? NULL : walk->mark;
}

static void mask_value(struct walk walk, json_t *value) {
    const char *key, *text = json_string_value(value);
    size_t index;
    json_t *inner;
    json_object_foreach (value, key, inner)
        mask_value((struct walk){walk.method, mark_for(&walk, value, key)}, inner);
    json_array_foreach (value, index, inner)
        mask_value(walk, inner);
    if (!text)
        return;
    bool is_spared =
        text_equals(walk.mark, TYPED) && text_starts(walk.method, "Runtime.") && is_script(text);
    if (*text && walk.mark && !is_spared)
        json_string_set(value, walk.mark);
    else
        mask_assigned_literals(value);
}

void command_mask(const char *method, json_t *params) {
    if (text_starts(method, "Runtime.") && fills_a_field(params))
        mask_value((struct walk){method, TYPED}, json_object_get(params, "arguments"));
    mask_value((struct walk){method, NULL}, params);
}

static bool assigns_variable(const char *text) {
    for (const char *at = text; at && (at = find_assignment(at));)
        if (*at && !strchr("\"'`", *at))
            return true;
    return false;
}

/* Playwright passes the script as an argument, and writes `undefined` as {"v": "undefined"}. */
static void mask_fill(json_t *value, bool masks_data, bool *found_variable) {
    const char *key, *text = json_string_value(value);
    size_t index;
    json_t *inner;
    json_object_foreach (value, key, inner)
        if (!text_has_word("k objectId", key) &&
            !text_equals(json_string_value(inner), "undefined"))
            mask_fill(inner, masks_data, found_variable);
    json_array_foreach (value, index, inner)
        mask_fill(inner, masks_data, found_variable);
    *found_variable |= assigns_variable(text);
    if (text && find_assignment(text))
        mask_assigned_literals(value);
    else if (text && masks_data && !is_script(text))
        json_string_set(value, TYPED);
}

void command_mask_assignments(json_t *params) {
    bool found_variable = false;
    mask_fill(params, false, &found_variable);
    if (found_variable)
        mask_fill(json_object_get(params, "arguments"), true, &found_variable);
}
