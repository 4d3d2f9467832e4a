#include "cdp/scan.h"
#include "tests/support/unit.h"

static bool scans(struct span text) {
    struct cdp_walk walk = cdp_walk_begin(text);
    while (cdp_walk_next(&walk))
        continue;
    return walk.done && !walk.bad;
}

Test(cdp_scan, keys_and_strings_are_compared_unescaped) {
    struct span text =
        SPAN("{\"x\":\"}\\\"url\", \"a\": {\"\\u0075rl\" : \"\\u0066\\/\\ud83d\\ude00\"}}");
    char url[16];
    cr_assert(CDP_GET(text, "a.url", url));
    cr_assert_str_eq(url, "f/\xf0\x9f\x98\x80");
    cr_assert_null(cdp_find(text, "url").data);
    cr_assert_not(cdp_string(SPAN("\"a\\u0000b\""), url, sizeof url));
    cr_assert_not(cdp_string(SPAN("\"0123456789abcdef\""), url, sizeof url));
}

Test(cdp_scan, parsing_mends_lone_surrogates_and_refuses_repeated_keys) {
    struct error err;
    json_auto_t *value = cdp_parse(SPAN("{\"a\":\"\\ud83d\\\\ud83d\\ud83d\\ude00\"}"), &err);
    cr_assert_str_eq(json_text_at(value, "a"), "\xef\xbf\xbd\\ud83d\xf0\x9f\x98\x80");
    cr_assert_null(cdp_parse(SPAN("{\"a\":1,\"\\u0061\":2}"), &err));
}

Test(cdp_scan, agrees_with_a_full_parser_on_damaged_messages) {
    static const char whole[] = "{\"id\":1,\"m\":\"a long plain string \\n\\u00e9\xc3\xa9\",\"p\":"
                                "{\"a\":[1.5e1,-0,true,null,{},[]],\"b\":{\"c\":false}}}";
    static const char pieces[] = "{}[]\",:\\ 01-.et\xc3\x01";
    uint32_t seed = 7;
    int accepted = 0;
    for (int round = 0; round < 30000; round++) {
        size_t len = sizeof whole - 1 - (round % 9 ? 0 : unit_random(&seed) % 20);
        AUTO_FREE char *text = memcpy(memory_new(len), whole, len); /* exact, for ASan */
        for (int edits = round % 3; edits > 0; edits--)
            text[unit_random(&seed) % len] = pieces[unit_random(&seed) % (sizeof pieces - 1)];
        json_error_t problem;
        json_auto_t *full = json_loadb(text, len, JSON_ALLOW_NUL, &problem);
        bool valid = full || json_error_code(&problem) == json_error_numeric_overflow;
        if (scans((struct span){text, len}) != valid)
            cr_assert_fail("%.*s", (int)len, text);
        accepted += valid;
    }
    cr_assert(accepted > 5000 && accepted < 25000, "%d", accepted);
}
