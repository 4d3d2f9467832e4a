#include "recorder/live/remote_input.h"

#include <criterion/criterion.h>
#include <xkbcommon/xkbcommon-keysyms.h>

static void keep(void *sent, const char *method, json_t *params) {
    json_put(params, "method", json_string(method));
    json_array_append_new(sent, params);
}

static const json_t *last(const struct remote_input *input) {
    return json_array_get(input->user, json_array_size(input->user) - 1);
}

static int64_t click(struct remote_input *input, double x, int64_t ms) {
    remote_input_pointer(input, 1, x, 0, ms);
    remote_input_pointer(input, 0, x, 0, ms);
    return json_int_or(last(input), "clickCount", 0);
}

Test(remote_input, clicks_count_up_only_when_near_in_time_and_place) {
    json_auto_t *sent = json_array();
    struct remote_input input = {.send = keep, .user = sent};
    cr_assert_eq(click(&input, 10, 1000), 1);
    cr_assert_eq(click(&input, 12, 1200), 2);
    cr_assert_eq(click(&input, 12, 1400), 3);
    cr_assert_eq(click(&input, 90, 1500), 1);
    cr_assert_eq(click(&input, 90, 2100), 1);
    remote_input_pointer(&input, 4, 0, 0, 3000);
    cr_assert_str_eq(json_text_at(last(&input), "button"), "right");
    cr_assert_eq(json_int_or(last(&input), "buttons", 0), 2);
}

Test(remote_input, a_shortcut_types_nothing) {
    json_auto_t *sent = json_array();
    struct remote_input input = {.send = keep, .user = sent};
    remote_input_key(&input, true, XKB_KEY_Control_R);
    remote_input_key(&input, true, 'z');
    cr_assert_null(json_at(last(&input), "text"));
    cr_assert_eq(json_int_or(last(&input), "windowsVirtualKeyCode", 0), 'Z');
    remote_input_key(&input, false, XKB_KEY_Control_R);
    remote_input_key(&input, true, XKB_KEY_EuroSign);
    cr_assert_str_eq(json_text_at(last(&input), "text"), "€");
}

Test(remote_input, a_paste_is_of_whichever_side_copied_last) {
    json_auto_t *sent = json_array();
    struct remote_input input = {.send = keep, .user = sent};
    remote_input_clipboard(&input, SPAN("東\r\n京\0"), true);
    remote_input_key(&input, true, XKB_KEY_Control_L);
    remote_input_key(&input, true, 'v');
    cr_assert_str_eq(json_text_at(last(&input), "text"), "東\n京");
    remote_input_key(&input, true, 'c');
    remote_input_key(&input, true, 'v');
    cr_assert_str_eq(json_text_at(last(&input), "method"), "Input.dispatchKeyEvent");
}

Test(remote_input, any_keysym_gives_valid_text_or_nothing) {
    json_auto_t *sent = json_array();
    struct remote_input input = {.send = keep, .user = sent};
    for (uint32_t keysym = 0; keysym < 0x1200000; keysym += keysym < 0x10000 ? 1 : 997) {
        remote_input_key(&input, true, keysym);
        cr_assert(!last(&input) || json_text_at(last(&input), "key"), "%x", keysym);
        json_array_clear(sent);
    }
}
