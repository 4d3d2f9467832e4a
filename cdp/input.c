#include "cdp/input.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>

#define DRAG_STEPS 8

enum { ALT = 1, CONTROL = 2, META = 4, SHIFT = 8 };

struct key {
    char key[16], code[16], text[8];
    int number; /* Windows' virtual key code, which pages read as keyCode */
};

static const struct key named_keys[] = {
    {"Backspace", "Backspace", "", 8},
    {"Tab", "Tab", "", 9},
    {"Enter", "Enter", "\r", 13},
    {"Escape", "Escape", "", 27},
    {" ", "Space", " ", 32},
    {"PageUp", "PageUp", "", 33},
    {"PageDown", "PageDown", "", 34},
    {"End", "End", "", 35},
    {"Home", "Home", "", 36},
    {"ArrowLeft", "ArrowLeft", "", 37},
    {"ArrowUp", "ArrowUp", "", 38},
    {"ArrowRight", "ArrowRight", "", 39},
    {"ArrowDown", "ArrowDown", "", 40},
    {"Insert", "Insert", "", 45},
    {"Delete", "Delete", "", 46},
    {"ContextMenu", "ContextMenu", "", 93},
};

/* Of a US keyboard, each without and with Shift. */
static const struct key punctuation[] = {
    {";:", "Semicolon", "", 186},    {"=+", "Equal", "", 187},       {",<", "Comma", "", 188},
    {"-_", "Minus", "", 189},        {".>", "Period", "", 190},      {"/?", "Slash", "", 191},
    {"`~", "Backquote", "", 192},    {"[{", "BracketLeft", "", 219}, {"\\|", "Backslash", "", 220},
    {"]}", "BracketRight", "", 221}, {"'\"", "Quote", "", 222},
};

static void place_character(struct key *key, unsigned char c) {
    static const char shifted_digits[] = ")!@#$%^&*(";
    const char *shifted = strchr(shifted_digits, c);
    c = shifted ? (unsigned char)('0' + (shifted - shifted_digits)) : c;
    if (isalnum(c)) {
        key->number = toupper(c);
        snprintf(key->code, sizeof key->code, isdigit(c) ? "Digit%c" : "Key%c", key->number);
    }
    for (size_t i = 0; i < COUNT(punctuation); i++) {
        if (strchr(punctuation[i].key, c)) {
            key->number = punctuation[i].number;
            TEXT_SET(key->code, punctuation[i].code);
        }
    }
}

static struct key key_named(struct span name) {
    struct key key = {0};
    int64_t function = 0;
    for (size_t i = 0; i < COUNT(named_keys); i++)
        if (span_equals(name, named_keys[i].key) || span_equals(name, named_keys[i].code))
            return named_keys[i];
    if (!span_copy(name, key.key, sizeof key.key) || !name.len)
        return key;
    if (text_utf8_next(name, NULL) == name.len)
        TEXT_SET(key.text, key.key);
    if (name.len == 1) {
        place_character(&key, (unsigned char)name.data[0]);
    } else if (name.data[0] == 'F' && text_to_number(span_from(name, 1), 1, 12, &function)) {
        key.number = 111 + (int)function;
        TEXT_SET(key.code, key.key);
    }
    return key;
}

static void press(struct input_target target, struct key key, int modifiers) {
    const char *text = modifiers & ~SHIFT ? "" : key.text;
    const char *types[] = {*text ? "keyDown" : "rawKeyDown", "keyUp"};
    for (size_t i = 0; i < COUNT(types); i++)
        target.send(target.user, "Input.dispatchKeyEvent",
                    json_pack("{ss si ss ss si ss}", "type", types[i], "modifiers", modifiers,
                              "key", key.key, "code", key.code, "windowsVirtualKeyCode", key.number,
                              "text", i ? "" : text));
}

int input_modifier(struct span name) {
    static const struct {
        const char *name;
        int bit;
    } held[] = {{"Control", CONTROL}, {"ControlOrMeta", CONTROL},
                {"Ctrl", CONTROL},    {"Alt", ALT},
                {"Meta", META},       {"Shift", SHIFT}};
    for (size_t i = 0; i < COUNT(held); i++)
        if (span_equals(name, held[i].name))
            return held[i].bit;
    return 0;
}

static struct key key_after_modifiers(const char *keys, int *modifiers) {
    for (size_t len; keys[len = strcspn(keys, "+")] && input_modifier((struct span){keys, len});
         keys += len + 1)
        *modifiers |= input_modifier((struct span){keys, len});
    return key_named(span_of(keys));
}

bool input_is_key(const char *keys) {
    struct key key = key_after_modifiers(keys, &(int){0});
    return key.number || *key.text;
}

void input_press(struct input_target target, const char *keys) {
    int modifiers = 0;
    struct key key = key_after_modifiers(keys, &modifiers);
    press(target, key, modifiers);
}

void input_type(struct input_target target, struct span text) {
    for (size_t len; text.len; text = span_from(text, len)) {
        len = text_utf8_next(text, NULL) ?: 1;
        press(target,
              key_named(text.data[0] == '\n' ? SPAN("Enter") : (struct span){text.data, len}), 0);
    }
}

void input_insert(struct input_target target, struct span text) {
    target.send(target.user, "Input.insertText",
                json_pack("{so}", "text", json_clean_span(text, 3 * text.len)));
}

static void mouse(struct input_target target, const char *type, struct point at, const char *button,
                  int count) {
    target.send(target.user, "Input.dispatchMouseEvent",
                json_pack("{ss sf sf ss si}", "type", type, "x", at.x, "y", at.y, "button", button,
                          "clickCount", count));
}

void input_move(struct input_target target, struct point to) {
    mouse(target, "mouseMoved", to, "none", 0);
}

void input_click(struct input_target target, struct point at, const char *button, int count) {
    input_move(target, at);
    mouse(target, "mousePressed", at, button, count);
    mouse(target, "mouseReleased", at, button, count);
}

void input_drag(struct input_target target, struct point from, struct point to) {
    input_move(target, from);
    mouse(target, "mousePressed", from, "left", 1);
    for (int step = 1; step <= DRAG_STEPS; step++) {
        double share = (double)step / DRAG_STEPS;
        mouse(target, "mouseMoved",
              (struct point){from.x + (to.x - from.x) * share, from.y + (to.y - from.y) * share},
              "left", 0);
    }
    mouse(target, "mouseReleased", to, "left", 1);
}
