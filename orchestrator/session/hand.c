#include "orchestrator/session/hand.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/observer.h"
#include "orchestrator/session/tabs.h"
#include "orchestrator/session/takeover.h"

#include <math.h>

#define SCROLL_PAUSE_MS 500 /* turns of the wheel that follow faster make one entry */

/* A key is named only if it types nothing, since single keys would spell out a password. */
static json_t *describe_key(const json_t *params) {
    static const char *const names[] = {"Alt", "Control", "Meta", "Shift", NULL};
    const char *key = json_text_or(params, "key", "");
    int64_t modifiers = json_int_or(params, "modifiers", 0);
    if (text_equals(json_text_at(params, "type"), "keyUp") || text_listed(key, names))
        return NULL;
    if (json_text_at(params, "text") && !text_equals(key, "Enter"))
        return json_object();
    AUTO_FREE char *keys =
        memory_format("%s%s%s%s%.16s", modifiers & 2 ? "Control+" : "", modifiers & 1 ? "Alt+" : "",
                      modifiers & 4 ? "Meta+" : "", modifiers & 8 ? "Shift+" : "", key);
    return json_pack("{so}", "keys", json_clean(keys));
}

static json_t *describe_mouse(struct session *session, const json_t *params) {
    const char *type = json_text_at(params, "type");
    double x = json_number_value(json_at(params, "x")), y = json_number_value(json_at(params, "y"));
    if (text_equals(type, "mousePressed"))
        return json_pack("{sI sI}", "x", (json_int_t)fmax(-1e6, fmin(x, 1e6)), "y",
                         (json_int_t)fmax(-1e6, fmin(y, 1e6)));
    if (!text_equals(type, "mouseWheel"))
        return NULL;
    int64_t before_ms = session->scrolled_steady_ms;
    session->scrolled_steady_ms = clock_steady_ms();
    return session->scrolled_steady_ms - before_ms > SCROLL_PAUSE_MS
               ? json_pack("{sb}", "scroll", true)
               : NULL;
}

static json_t *describe_text(const json_t *params) {
    json_int_t characters = 0;
    for (const char *c = json_text_or(params, "text", ""); *c; c++)
        characters += (*c & 0xc0) != 0x80;
    return json_pack("{sI}", "characters", characters);
}

/* Moves of the pointer, and the letting go of what was pressed, get no entry. */
bool hand_input(struct session *session, const char *key, const char *method, json_t *params) {
    bool is_text = text_equals(method, "Input.insertText"),
         is_key = text_equals(method, "Input.dispatchKeyEvent");
    const char *tab = tabs_cdp_session(session->tabs, 0);
    struct error err;
    if (!(is_text || is_key || text_equals(method, "Input.dispatchMouseEvent")) || !tab ||
        !takeover_check_holder(session->takeover, key, &err))
        return false;
    json_t *fields = is_text  ? describe_text(params)
                     : is_key ? describe_key(params)
                              : describe_mouse(session, params);
    if (!is_text && !is_key)
        json_put(params, "twist", json_integer(OBSERVER_PERSON_TWIST));
    if (fields) {
        json_put(fields, "method", json_string(method));
        json_put(fields, "tab", json_integer(tabs_shown(session->tabs)));
    }
    return (!fields ||
            takeover_record(session->takeover, key, is_text ? "paste" : "command", fields, &err)) &&
           takeover_send(session->takeover, tab, method, params);
}
