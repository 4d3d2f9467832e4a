#include "recorder/live/remote_input.h"

#include "base/memory.h"
#include "base/text.h"
#include "recorder/live/live.h"

#include <ctype.h>
#include <math.h>
#include <uninorm.h>
#include <xkbcommon/xkbcommon.h>

#define DOUBLE_CLICK_MS 500
#define DOUBLE_CLICK_PIXELS 4
#define WHEEL_PIXELS 100

enum modifier { ALT = 1, CONTROL = 2, META = 4, SHIFT = 8 };

static const struct named_key {
    uint32_t keysym, twin; /* the twin is on the right, or on the keypad */
    const char *name;
    int number, modifier; /* Chromium edits by Windows' key numbers */
} named_keys[] = {
    {XKB_KEY_BackSpace, 0, "Backspace", 8, 0},
    {XKB_KEY_Tab, XKB_KEY_ISO_Left_Tab, "Tab", 9, 0},
    {XKB_KEY_Return, XKB_KEY_KP_Enter, "Enter", 13, 0},
    {XKB_KEY_Shift_L, XKB_KEY_Shift_R, "Shift", 16, SHIFT},
    {XKB_KEY_Control_L, XKB_KEY_Control_R, "Control", 17, CONTROL},
    {XKB_KEY_Alt_L, XKB_KEY_Alt_R, "Alt", 18, ALT},
    {XKB_KEY_Meta_L, XKB_KEY_Meta_R, "Alt", 18, ALT}, /* what X makes of Shift with Alt */
    {XKB_KEY_Super_L, XKB_KEY_Super_R, "Meta", 91, META},
    {XKB_KEY_Escape, 0, "Escape", 27, 0},
    {XKB_KEY_Page_Up, XKB_KEY_KP_Page_Up, "PageUp", 33, 0},
    {XKB_KEY_Page_Down, XKB_KEY_KP_Page_Down, "PageDown", 34, 0},
    {XKB_KEY_End, XKB_KEY_KP_End, "End", 35, 0},
    {XKB_KEY_Home, XKB_KEY_KP_Home, "Home", 36, 0},
    {XKB_KEY_Left, XKB_KEY_KP_Left, "ArrowLeft", 37, 0},
    {XKB_KEY_Up, XKB_KEY_KP_Up, "ArrowUp", 38, 0},
    {XKB_KEY_Right, XKB_KEY_KP_Right, "ArrowRight", 39, 0},
    {XKB_KEY_Down, XKB_KEY_KP_Down, "ArrowDown", 40, 0},
    {XKB_KEY_Insert, XKB_KEY_KP_Insert, "Insert", 45, 0},
    {XKB_KEY_Delete, XKB_KEY_KP_Delete, "Delete", 46, 0},
};

/* Viewers send an accent and its letter as two keys: the key, its combining mark, and itself. */
static const uint32_t dead_keys[][3] = {
    {XKB_KEY_dead_grave, 0x300, '`'},      {XKB_KEY_dead_acute, 0x301, '\''},
    {XKB_KEY_dead_circumflex, 0x302, '^'}, {XKB_KEY_dead_tilde, 0x303, '~'},
    {XKB_KEY_dead_macron, 0x304, 0xaf},    {XKB_KEY_dead_breve, 0x306, 0x2d8},
    {XKB_KEY_dead_abovedot, 0x307, 0x2d9}, {XKB_KEY_dead_diaeresis, 0x308, '"'},
    {XKB_KEY_dead_abovering, 0x30a, 0xb0}, {XKB_KEY_dead_doubleacute, 0x30b, 0x2dd},
    {XKB_KEY_dead_caron, 0x30c, 0x2c7},    {XKB_KEY_dead_cedilla, 0x327, 0xb8},
    {XKB_KEY_dead_ogonek, 0x328, 0x2db},
};

void remote_input_clear(struct remote_input *input) {
    json_decref(input->clipboard);
    input->clipboard = NULL;
}

static void send_mouse(struct remote_input *input, const char *type, double x, double y,
                       json_t *more) {
    int held = (input->buttons & 1) | (input->buttons & 2) << 1 | (input->buttons & 4) >> 1;
    json_t *params = json_pack("{ss sf sf si si}", "type", type, "x", x, "y", y, "modifiers",
                               input->modifiers, "buttons", held);
    json_object_update_new(params, more);
    input->send(input->user, "Input.dispatchMouseEvent", params);
}

static void count_click(struct remote_input *input, int button, double x, double y,
                        int64_t now_ms) {
    bool again = button == input->clicked_button && now_ms - input->clicked_ms < DOUBLE_CLICK_MS &&
                 hypot(x - input->clicked_x, y - input->clicked_y) <= DOUBLE_CLICK_PIXELS;
    input->clicks = again ? input->clicks % 3 + 1 : 1;
    input->clicked_button = button;
    input->clicked_ms = now_ms;
    input->clicked_x = x;
    input->clicked_y = y;
}

void remote_input_pointer(struct remote_input *input, int mask, double x, double y,
                          int64_t now_ms) {
    static const char *const buttons[] = {"left", "middle", "right"};
    static const int wheel[][2] = {{0, -1}, {0, 1}, {-1, 0}, {1, 0}};
    if (mask == input->buttons)
        send_mouse(input, "mouseMoved", x, y,
                   json_pack("{ss}", "button", mask & 1 ? "left" : "none"));
    for (int i = 0; i < (int)(COUNT(buttons) + COUNT(wheel)); i++) {
        bool down = mask & 1 << i;
        if (down == !!(input->buttons & 1 << i))
            continue;
        input->buttons ^= 1 << i;
        if (i < (int)COUNT(buttons)) {
            if (down)
                count_click(input, i, x, y, now_ms);
            send_mouse(input, down ? "mousePressed" : "mouseReleased", x, y,
                       json_pack("{ss si}", "button", buttons[i], "clickCount", input->clicks));
        } else if (down) {
            const int *towards = wheel[i - (int)COUNT(buttons)];
            send_mouse(input, "mouseWheel", x, y,
                       json_pack("{si si}", "deltaX", towards[0] * WHEEL_PIXELS, "deltaY",
                                 towards[1] * WHEEL_PIXELS));
        }
    }
}

struct key {
    char name[16], code[16], text[8];
    int number;
};

/* The place of a character's key is a guess, by the US layout; RFB does not carry it. */
static struct key key_for_character(uint32_t character) {
    struct key key = {0};
    int ascii = character < 128 ? toupper((int)character) : 0;
    text_utf8_put(character, key.text);
    TEXT_SET(key.name, key.text);
    key.number = isalnum(ascii) || ascii == ' ' ? ascii : 0;
    if (ascii == ' ')
        TEXT_SET(key.code, "Space");
    else if (key.number)
        snprintf(key.code, sizeof key.code, "%s%c", isdigit(ascii) ? "Digit" : "Key", ascii);
    return key;
}

static uint32_t apply_accent(struct remote_input *input, uint32_t character) {
    for (size_t i = 0; i < COUNT(dead_keys); i++) {
        if (dead_keys[i][0] != input->dead_key)
            continue;
        uint32_t composed =
            character == ' ' ? dead_keys[i][2] : uc_composition(character, dead_keys[i][1]);
        character = composed ? composed : character;
    }
    input->dead_key = 0;
    return character;
}

/* Its name is "" for a key that means nothing to a page. */
static struct key read_key(struct remote_input *input, bool down, uint32_t keysym) {
    struct key key = {0};
    for (const struct named_key *named = named_keys;
         keysym && named < named_keys + COUNT(named_keys); named++) {
        if (keysym != named->keysym && keysym != named->twin)
            continue;
        input->modifiers =
            down ? input->modifiers | named->modifier : input->modifiers & ~named->modifier;
        key.number = named->number;
        TEXT_SET(key.name, named->name);
        const char *side = keysym == named->twin ? "Right" : "Left";
        snprintf(key.code, sizeof key.code, "%s%s", named->name, named->modifier ? side : "");
        TEXT_SET(key.text, text_equals(named->name, "Enter") ? "\r" : "");
        return key;
    }
    if (keysym >= XKB_KEY_F1 && keysym <= XKB_KEY_F12) {
        key.number = 112 + (int)(keysym - XKB_KEY_F1);
        snprintf(key.name, sizeof key.name, "F%d", key.number - 111);
        TEXT_SET(key.code, key.name);
    }
    if (down && keysym >= XKB_KEY_dead_grave && keysym <= XKB_KEY_dead_ogonek)
        input->dead_key = keysym;
    uint32_t character = xkb_keysym_to_utf32(keysym);
    if (character < ' ' || (character >= 0xd800 && character < 0xe000))
        return key;
    return key_for_character(down ? apply_accent(input, character) : character);
}

void remote_input_key(struct remote_input *input, bool down, uint32_t keysym) {
    struct key key = read_key(input, down, keysym);
    bool control = input->modifiers & CONTROL;
    bool pastes = (control && key.number == 'V') ||
                  (input->modifiers == SHIFT && text_equals(key.name, "Insert"));
    if (down && control && (key.number == 'C' || key.number == 'X'))
        remote_input_clear(input);
    if (pastes && input->clipboard) {
        if (down)
            input->send(input->user, "Input.insertText",
                        json_pack("{sO}", "text", input->clipboard));
        return;
    }
    bool types = down && key.text[0] && !(input->modifiers & ~SHIFT);
    const char *press = types ? "keyDown" : "rawKeyDown";
    if (key.name[0])
        input->send(input->user, "Input.dispatchKeyEvent",
                    json_pack("{ss ss ss si si ss*}", "type", down ? press : "keyUp", "key",
                              key.name, "code", key.code, "windowsVirtualKeyCode", key.number,
                              "modifiers", input->modifiers, "text", types ? key.text : NULL));
}

/* A text over the limit pastes nothing, rather than its start or an older one. */
static json_t *read_text(struct span text, bool is_utf8) {
    AUTO_BYTES struct bytes utf8 = {.limit = LIVE_TEXT_LIMIT};
    struct error too_long;
    bool fits = true;
    for (size_t i = 0; fits && i < text.len && text.data[i]; i++) {
        char out[4] = {text.data[i]};
        size_t len = is_utf8 ? 1 : text_utf8_put((unsigned char)text.data[i], out);
        fits = text.data[i] == '\r' || bytes_append(&utf8, out, len, &too_long);
    }
    return json_clean_span(fits ? bytes_span(&utf8) : SPAN(""), LIVE_TEXT_LIMIT);
}

void remote_input_clipboard(struct remote_input *input, struct span text, bool is_utf8) {
    remote_input_clear(input);
    input->clipboard = read_text(text, is_utf8);
}

void remote_input_text(struct remote_input *input, struct span utf8) {
    input->send(input->user, "Input.insertText", json_pack("{so}", "text", read_text(utf8, true)));
}
