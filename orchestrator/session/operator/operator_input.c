#include "orchestrator/session/operator/operator_input.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#include <math.h>
#include <unistr.h>

#define SCROLL_PAUSE_MS 500 /* turns of the wheel that follow faster make one entry */

enum modifier { ALT = 1, CONTROL = 2, META = 4, SHIFT = 8 };

struct operator_input {
    const struct tabs *tabs;
    struct takeover *takeover;
    int64_t scrolled_steady_ms;
};

/* A key is named only if it types nothing, since single keys would spell out a password. */
static json_t *describe_key(const json_t *params) {
    const char *key = json_text_or(params, "key", "");
    if (text_equals(json_text_at(params, "type"), "keyUp") ||
        text_has_word("Alt Control Meta Shift", key))
        return NULL;
    if (json_text_at(params, "text") && !text_equals(key, "Enter"))
        return json_object();
    int64_t modifiers = json_int_or(params, "modifiers", 0);
    AUTO_FREE char *keys = memory_format(
        "%s%s%s%s%.16s", modifiers & CONTROL ? "Control+" : "", modifiers & ALT ? "Alt+" : "",
        modifiers & META ? "Meta+" : "", modifiers & SHIFT ? "Shift+" : "", key);
    return json_pack("{so}", "keys", json_clean(keys));
}

static json_int_t coordinate(const json_t *params, const char *axis) {
    return (json_int_t)fmax(-1e6, fmin(json_number_value(json_at(params, axis)), 1e6));
}

static json_t *describe_mouse(struct operator_input *input, const json_t *params) {
    const char *type = json_text_at(params, "type");
    if (text_equals(type, "mousePressed"))
        return json_pack("{sI sI}", "x", coordinate(params, "x"), "y", coordinate(params, "y"));
    if (!text_equals(type, "mouseWheel"))
        return NULL;
    int64_t before_ms = input->scrolled_steady_ms;
    input->scrolled_steady_ms = clock_steady_ms();
    if (input->scrolled_steady_ms - before_ms <= SCROLL_PAUSE_MS)
        return NULL;
    return json_pack("{sb}", "scroll", true);
}

static json_t *describe_text(const json_t *params) {
    const char *text = json_text_or(params, "text", "");
    json_int_t characters = (json_int_t)u8_mbsnlen((const uint8_t *)text, strlen(text));
    return json_pack("{sI}", "characters", characters);
}

bool operator_input_send(struct operator_input *input, const char *key, const char *method,
                         json_t *params) {
    bool is_text = text_equals(method, "Input.insertText");
    bool is_key = text_equals(method, "Input.dispatchKeyEvent");
    bool is_mouse = text_equals(method, "Input.dispatchMouseEvent");
    const struct target *tab = tabs_shown(input->tabs);
    struct error err;
    if (!(is_text || is_key || is_mouse) || !tab ||
        !takeover_check_holder(input->takeover, key, &err))
        return false;

    /* A move of the pointer, and the release of a button or a key, get no entry. */
    json_t *fields;
    if (is_mouse) {
        fields = describe_mouse(input, params);
        json_put(params, "twist", json_integer(OBSERVER_PERSON_TWIST));
    } else {
        fields = is_text ? describe_text(params) : describe_key(params);
    }
    if (fields) {
        json_put(fields, "method", json_string(method));
        json_put(fields, "tab", json_integer(tab->tab));
        if (!takeover_log_act(input->takeover, key, is_text ? "paste" : "command", fields, &err))
            return false;
    }
    return takeover_send_input(input->takeover, tab->session, method, params);
}

struct operator_input *operator_input_new(const struct tabs *tabs, struct takeover *takeover) {
    struct operator_input *input = memory_new(sizeof *input);
    *input = (struct operator_input){.tabs = tabs, .takeover = takeover};
    return input;
}

const struct part operator_input_part = {.free = free};
