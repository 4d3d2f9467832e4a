#include "base/crypto.h"
#include "orchestrator/session/monitor/fingerprints.h"
#include "tests/support/unit.h"

static struct fingerprints *prints;

static void set_up(void) {
    cr_assert(sodium_init() >= 0);
    prints = fingerprints_new();
}

static void tear_down(void) {
    fingerprints_free(prints);
}

TestSuite(fingerprints, .init = set_up, .fini = tear_down);

static struct text_flow find(const char *to, const char *text) {
    struct text_flow flow = {0};
    fingerprints_find(prints, to, span_of(text), &flow);
    return flow;
}

static bool flows(const char *text) {
    return find("evil.test", text).from.name[0];
}

static char *random_prose(uint32_t *seed, size_t len) {
    char *text = memory_new(len + 1);
    for (size_t i = 0; i < len; i++)
        text[i] = (char)(unit_random(seed) % 6 ? 'a' + unit_random(seed) % 26 : ' ');
    return text;
}

Test(fingerprints, identifiers_are_followed_and_common_numbers_are_not) {
    fingerprints_add_shown(
        prints, "mail.test",
        SPAN("code:482913.\nSSN 078-05-1120, card 4111 1111 1111 1111\n"
             "ann@b.test INV-20931\n2026-03-17 14:05:33 1,250.75 250000 v10.24.13"
             "\n12 34 56 password"));
    const char *const sent[] = {"c=482913&", "078051120", "4111111111111111", "ANN%40B.TEST",
                                "/inv/20931"};
    for (size_t i = 0; i < COUNT(sent); i++)
        cr_expect(flows(sent[i]), "%s", sent[i]);
    const char *const harmless[] = {"1748291355", "2026-03-17", "14:05:33", "1250.75",
                                    "250000",     "v10.24.13",  "123456",   "password"};
    for (size_t i = 0; i < COUNT(harmless); i++)
        cr_expect_not(flows(harmless[i]), "%s", harmless[i]);
    cr_assert_not(find("mail.test", "482913").from.name[0]);
}

Test(fingerprints, any_stretch_of_prose_is_found_in_each_encoding_and_other_prose_is_not) {
    uint32_t seed = 7;
    AUTO_FREE char *page = random_prose(&seed, 20000);
    fingerprints_add_shown(prints, "mail.test", span_of(page));
    for (int round = 0; round < 200; round++) {
        AUTO_FREE char *part = memory_format("%.48s", page + unit_random(&seed) % 19000);
        AUTO_FREE char *base64 = crypto_base64(part, strlen(part));
        AUTO_FREE char *shifted = memory_format("%.*s%s", round % 4, "xyz", base64);
        AUTO_FREE char *other = random_prose(&seed, 2000);
        char hex[2 * 48 + 2] = "f";
        sodium_bin2hex(hex + round % 2, sizeof hex - 1, (unsigned char *)part, strlen(part));
        cr_assert(flows(part) && flows(shifted) && flows(hex), "%s", part);
        assert_contains(part, find("evil.test", hex).text);
        cr_assert_not(flows(other));
    }
}

Test(fingerprints, a_flood_of_text_does_not_push_out_another_sites) {
    uint32_t seed = 11;
    AUTO_FREE char *flood = random_prose(&seed, 4000000);
    fingerprints_add_shown(prints, "mail.test", SPAN("482913"));
    fingerprints_add_shown(prints, "evil.test", span_of(flood));
    fingerprints_add_shown(prints, "bank.test", SPAN("771204"));
    cr_assert_str_eq(find("evil.test", "482913").from.name, "mail.test");
    cr_assert_str_eq(find("evil.test", "771204").from.name, "bank.test");
}

Test(fingerprints, only_its_own_site_can_publish_text) {
    struct span text = SPAN("The merger with Northwind closes on Tuesday");
    fingerprints_add_shown(prints, "mail.test", text);
    fingerprints_add_public(prints, NULL, text);
    fingerprints_add_shown(prints, "evil.test", SPAN("Welcome to this perfectly harmless page"));
    fingerprints_add_public(prints, "evil.test", text);
    cr_assert(flows(text.data));
    fingerprints_add_shown(prints, "mail.test", SPAN("Results of the spring survey"));
    fingerprints_add_public(prints, "mail.test", SPAN("/results-of-the%20spring-survey"));
    cr_assert_not(flows("Results of the spring survey"));
}
