#include "base/crypto.h"
#include "base/url.h"
#include "recorder/masking/fields.h"
#include "recorder/masking/masker.h"
#include "tests/support/unit.h"

static struct masker masker;
static struct error err;

static void set_up(void) {
    masker_init(&masker);
}

static void tear_down(void) {
    masker_clear(&masker);
}

TestSuite(masker, .init = set_up, .fini = tear_down);

static void know(const char *value) {
    known_values_add(masker.known, span_of(value), "text", NULL, false);
    known_values_finish(masker.known);
}

static void assert_sent(const char *type, const char *text, const char *expected) {
    AUTO_BYTES struct bytes out = {.limit = MIB};
    cr_assert(masker_add_sent(&masker, &(struct sent_text){span_of(text), type, .time_ms = 1000},
                              &out, &err));
    cr_assert_str_eq(out.data, expected ?: text);
}

static char *received(const char *text) {
    struct bytes out = {.limit = MIB};
    cr_assert(masker_add_received(&masker, span_of(text), &out, &err));
    return out.data;
}

Test(masker, what_a_reader_needs_is_kept) {
    assert_sent(FIELDS_FORM,
                "amount=500&to=DE02120300000000202051&b=MT84MALT011000012345MTLCAST001S", NULL);
    assert_sent(NULL,
                "{\"code\":\"print(1)\",\"key\":\"theme\",\"token\":null,\"id\":\"0b9e0c2e-5d6a-"
                "4f3b-9a1c-7e2d4c6b8a0f\"}",
                NULL);
    assert_sent(NULL,
                "e => e.scrollIntoViewIfNeeded(getBoundingClientRect, '/api/v1/repos/agent/demo')",
                NULL);
    assert_sent("multipart/form-data; boundary=a1B2c3D4e5F6g7H8i9J0k1",
                "--a1B2c3D4e5F6g7H8i9J0k1\r\nContent-Disposition: form-data; "
                "name=\"n\"\r\n\r\n5\r\n--a1B2c3D4e5F6g7H8i9J0k1--\r\n",
                NULL);
}

Test(masker, named_values_cards_and_tokens_go_from_what_was_sent) {
    assert_sent(FIELDS_FORM, "pin=12&a=DB_PASSWORD%3Dx%0Ab&n=1",
                "pin=__MASKED__&a=DB_PASSWORD%3D__MASKED__%0Ab&n=1");
    assert_sent(NULL, "{\"cvv\":123,\"code\":\"481516\"}",
                "{\"cvv\":\"__MASKED__\",\"code\":\"__MASKED__\"}");
    assert_sent(NULL, "[{\"name\":\"password\",\"value\":\"a b\"}]",
                "[{\"name\":\"password\",\"value\":\"__MASKED__\"}]");
    assert_sent("text/xml", "<a><password>x y</password></a>",
                "<a><password>__MASKED__</password></a>");
    assert_sent(FIELDS_FORM, "n=4111+1111+1111+1111", "n=__MASKED_card1111__");
    static const char *const tokens[] = {"9f86d081884c7d659a2feaa0c55ad015",
                                         "ghp_aaaaaaaaaaaaaaaaaaaA", "eyJhbGciOiJub25lIn0.e30.c2ln",
                                         "wJalrXUtn7EMI/K7MDE4G/bPxR9iCY3xAmP1eKeY"};
    for (size_t i = 0; i < COUNT(tokens); i++) {
        AUTO_FREE char *text = memory_format("use %s now", tokens[i]);
        AUTO_FREE char *expected =
            memory_format("use __MASKED_h%.6s%.*s__ now", crypto_digest(span_of(tokens[i])).hex,
                          (int)strlen(tokens[i]) - 18, "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxx");
        assert_sent(NULL, text, expected);
        AUTO_FREE char *kept = received(text);
        cr_assert_str_eq(kept, text);
    }
}

Test(masker, a_short_value_counts_only_as_a_whole_value_that_was_sent) {
    know("7391");
    assert_sent(FIELDS_FORM, "a=7391&b=173910&c=NzM5MQ%3D%3D",
                "a=__MASKED_text1__&b=173910&c=__MASKED_text1__%3D%3D");
    AUTO_FREE char *page = received("width: 7391,");
    cr_assert_str_eq(page, "width: 7391,");
}

Test(masker, line_breaks_and_latin1_are_found_as_a_form_sends_them) {
    know("caf\xc3\xa9\nau lait");
    assert_sent(FIELDS_FORM, "a=caf%E9%0D%0Aau+lait", "a=__MASKED_text1__");
}

Test(masker, keys_are_masked_only_while_they_are_typed) {
    *MEMORY_PUSH(masker.keystrokes, masker.keystroke_count) =
        (struct keystrokes){json_string("hunter"), 900, 1100};
    assert_sent(NULL, "[\"stdin\",\"u\"]", "[\"stdin\",\"__MASKED__\"]");
    assert_sent(NULL, "0u", "__MASKED__");
    masker.keystrokes[0].until_ms = 400;
    assert_sent(NULL, "[\"stdin\",\"u\"]", NULL);
}

Test(masker, binary_data_keeps_its_length) {
    AUTO_BYTES struct bytes out = {.limit = KIB};
    know("secret1");
    cr_assert(masker_add_received(&masker, SPAN("\0\7secret1\1"), &out, &err));
    cr_assert(out.len == 10 && !memcmp(out.data, "\0\7*******\1", 10));
}

Test(masker, the_mask_of_a_guess_does_not_show_how_far_it_was_right) {
    char value[201] = "", near[201] = "", far[201] = "";
    memset(value, 'v', 200);
    memset(mempcpy(near, value, 190), 'w', 10);
    memset(mempcpy(far, value, 130), 'a', 70);
    know(value);
    AUTO_FREE char *first = received(near);
    AUTO_FREE char *second = received(far);
    cr_assert_str_eq(first, "__MASKED_text1__");
    cr_assert_str_eq(second, first);
}

static char *encode(unsigned how, const char *text, size_t shift) {
    struct bytes out = {.limit = MIB};
    json_auto_t *string = json_string(text);
    AUTO_FREE char *shifted = memory_format("%.*s%s.", (int)shift, "...", text);
    if (how == 0)
        return json_dumps(string,
                          JSON_ENCODE_ANY | (shift ? JSON_ENSURE_ASCII | JSON_ESCAPE_SLASH : 0));
    if (how == 1)
        return crypto_base64(shifted, strlen(shifted));
    cr_assert(how == 2 ? url_encode(span_of(text), &out, &err)
                       : text_add_html(&out, span_of(text), &err));
    return out.data;
}

Test(masker, any_value_is_found_under_any_three_encodings) {
    static const char *const pieces[] = {"a",
                                         "Z",
                                         "7",
                                         " ",
                                         "+",
                                         "%",
                                         "%2F",
                                         "&",
                                         "&amp;",
                                         "\\",
                                         "\\n",
                                         "\"",
                                         "/",
                                         "=",
                                         "\n",
                                         "\xc3\xa4",
                                         "\xf0\x9f\x94\x91",
                                         "<"};
    uint32_t seed = 16;
    for (int round = 0; round < 3000; round++) {
        AUTO_BYTES struct bytes value = {.limit = KIB};
        for (size_t i = 0, count = unit_random(&seed) % 8; i <= count; i++)
            bytes_add(
                &value,
                span_of(i == count / 2 ? "Kernel" : pieces[unit_random(&seed) % COUNT(pieces)]),
                &err);
        tear_down();
        set_up();
        know(value.data);
        char *text = memory_text(value.data);
        for (unsigned layers = 1 + unit_random(&seed) % 3, in_base64 = 0; layers--;) {
            unsigned how = unit_random(&seed) % 4;
            AUTO_FREE char *inner = text;
            text = encode(how == 1 && in_base64++ == 2 ? 2 : how, inner, unit_random(&seed) % 3);
        }
        AUTO_FREE char *encoded = text;
        AUTO_FREE char *masked = received(encoded);
        cr_assert(strstr(masked, "__MASKED_text1") && !strstr(masked, "Kernel"), "%s stays in %s",
                  value.data, masked);
    }
}
