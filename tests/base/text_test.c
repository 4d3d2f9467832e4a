#include "tests/support/unit.h"

Test(text, every_character_survives_encoding_and_no_surrogate_does) {
    for (uint32_t code = 0; code <= 0x10ffff; code++) {
        char encoded[4];
        uint32_t back = 0;
        size_t len = text_utf8_put(code, encoded);
        size_t read = text_utf8_next((struct span){encoded, len}, &back);
        if ((code & ~0x7ffU) == 0xd800 ? read != 0 : read != len || back != code)
            cr_assert_fail("U+%X", code);
    }
    cr_assert_eq(text_utf8_next(SPAN("\xc0\xaf"), NULL), 0, "overlong");
    cr_assert_eq(text_utf8_next(SPAN("\xe2\x82"), NULL), 0, "cut off");
}

Test(text, files_are_read_with_a_mark_and_in_utf16) {
    const struct span files[] = {SPAN("\xef\xbb\xbfz\xf0\x9f\x98\x80"),
                                 SPAN("\xff\xfez\0\x3d\xd8\0\xde"),
                                 SPAN("\xfe\xff\0z\xd8\x3d\xde\0")};
    for (size_t i = 0; i < COUNT(files); i++) {
        AUTO_BYTES struct bytes out = {.limit = 64};
        struct error err;
        cr_assert(text_decode_file(files[i], &out, &err));
        cr_assert_str_eq(out.data, "z\xf0\x9f\x98\x80");
    }
}

Test(text, printing_cannot_steer_a_terminal) {
    char printed[64] = "";
    FILE *to = fmemopen(printed, sizeof printed, "w");
    text_print(to, "\xc3\xa9\x1b[2J\n\xc2\x9b\xff");
    fclose(to);
    cr_assert_str_eq(printed, "\xc3\xa9\\u001b[2J\\n\\u009b\\xff");
}

Test(text, line_breaks_can_be_printed_as_such_but_a_lone_return_cannot) {
    char printed[64] = "";
    FILE *to = fmemopen(printed, sizeof printed, "w");
    text_print_lines(to, "a\r\n\tb\nc\rd\xe2\x80\x8f", "\n| ");
    fclose(to);
    cr_assert_str_eq(printed, "a\n| \tb\n| c\\u000dd\\u200f");
}

Test(text, what_could_reorder_shown_text_is_spelled_out) {
    static const uint32_t codes[] = {0,      0x1b,   0x85,   0x61c,  0x200e, 0x200f,
                                     0x2029, 0x202a, 0x202b, 0x202c, 0x202d, 0x202e,
                                     0x2066, 0x2067, 0x2068, 0x2069};
    AUTO_BYTES struct bytes shown = {.limit = 32};
    struct error err;
    for (size_t i = 0; i < COUNT(codes); i++, shown.len = 0) {
        char encoded[4];
        AUTO_FREE char *spelled = memory_format("[U+%04X]", codes[i]);
        cr_assert(
            text_add_shown(&shown, (struct span){encoded, text_utf8_put(codes[i], encoded)}, &err));
        cr_assert_str_eq(shown.data, spelled);
    }
    cr_assert(text_add_shown(&shown, SPAN("\xd7\x90\r\n\t\xe2\x80\x8d\xff"), &err));
    cr_assert_str_eq(shown.data, "\xd7\x90\n\t\xe2\x80\x8d\xef\xbf\xbd");
}

Test(text, names_are_safe_in_paths) {
    cr_assert(text_is_name("Billing_2.eu-west"));
    const char *const bad[] = {"", ".", "..", "-x", "a/b", "a b", "a%2f"};
    for (size_t i = 0; i < COUNT(bad); i++)
        cr_assert_not(text_is_name(bad[i]), "%s", bad[i]);
}

Test(text, any_bytes_make_a_valid_json_string_within_the_limit) {
    uint32_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        char noise[40];
        for (size_t i = 0; i < sizeof noise; i++)
            noise[i] = (char)unit_random(&seed);
        size_t limit = unit_random(&seed) % 130;
        json_auto_t *clean = json_clean_span((struct span){noise, sizeof noise}, limit);
        json_auto_t *checked = json_string(json_string_value(clean));
        cr_assert(json_equal(clean, checked));
        cr_assert_leq(json_string_length(clean), limit + 3);
    }
}

Test(text, utf16_with_half_a_pair_is_refused_and_a_stray_last_byte_is_dropped) {
    AUTO_BYTES struct bytes out = {.limit = 64};
    struct error err;
    cr_assert_not(text_decode_file(SPAN("\xff\xfez\0\x3d\xd8"), &out, &err));
    assert_contains(err.message, "broken UTF-16");
    cr_assert_not(text_decode_file(SPAN("\xff\xfe\0\xdez\0"), &out, &err));
    cr_assert(text_decode_file(SPAN("\xff\xfe"), &out, &err) && !out.len);
    cr_assert(text_decode_file(SPAN("\xff\xfez\0\n"), &out, &err));
    cr_assert_str_eq(out.data, "z");
}
