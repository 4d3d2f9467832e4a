#include "base/url.h"
#include "tests/support/unit.h"

Test(url, the_host_is_what_follows_the_last_at_sign) {
    struct url url = url_split(SPAN("https://a.test:x@y@[::1]:8443/p@q?r=@#s"));
    cr_assert(span_equals(url.host, "[::1]") && span_equals(url.path, "/p@q"));
    cr_assert(span_equals(url.userinfo, "a.test:x@y") && span_equals(url.query, "r=@"));
    cr_assert_eq(url_port(&url), 8443);
    url = url_split(SPAN("WSS://a.test#@b.test"));
    cr_assert(span_equals(url.host, "a.test"));
    cr_assert_eq(url_port(&url), 443);
}

Test(url, a_log_gets_no_credentials_tokens_or_scripts) {
    const char *const cases[][2] = {
        {"https://u:p@a.test/x?q=1&API_KEY=k&flag", "https://***@a.test/x?q=1&API_KEY=***&flag"},
        {"https://a.test/#id_token=t&state=s", "https://a.test/#id_token=***&state=s"},
        {" DATA:text/html,hi", "DATA:(17 bytes)"},
        {"about:blank", "about:blank"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        json_auto_t *logged = url_for_log(span_of(cases[i][0]), NULL);
        cr_assert_str_eq(json_string_value(logged), cases[i][1]);
    }
}

Test(url, decoding_undoes_encoding_and_keeps_a_broken_escape) {
    AUTO_BYTES struct bytes encoded = {.limit = 99}, decoded = {.limit = 99};
    struct error err;
    cr_assert(url_encode(SPAN("a b+\xc3\xa9&%"), &encoded, &err));
    cr_assert(bytes_add(&encoded, SPAN("+%zz%4"), &err));
    cr_assert(url_decode(bytes_span(&encoded), true, &decoded, &err));
    cr_assert_str_eq(decoded.data, "a b+\xc3\xa9&% %zz%4");
}
