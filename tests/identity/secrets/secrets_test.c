#include "base/crypto.h"
#include "base/redact.h"
#include "identity/policy/policy.h"
#include "identity/secrets/secrets_swap.h"
#include "identity/secrets/totp.h"
#include "tests/support/unit.h"

/* The swapped body, or "refused". The caller frees it. */
static char *swap(const char *url, const char *type, const char *body) {
    json_auto_t *document =
        unit_json("{'secrets': {'p': {'origins': ['https://a.test'], 'fields': ['pass[0]']}}}");
    AUTO_POLICY const struct policy *policy = policy_new(document);
    json_auto_t *values = unit_json("{'p': 'a&\\r\\n--b'}"), *used = json_object();
    AUTO_FREE char *encoded = crypto_base64(body, strlen(body));
    json_auto_t *request = json_pack("{ss s{ss} s[{ss}]}", "url", url, "headers", "Content-Type",
                                     type, "postDataEntries", "bytes", encoded);
    struct secrets_swap out;
    struct error err;
    AUTO_BODY struct request_body read = {0};
    cr_assert(request_body_read(request, &read, &err));
    bool ok = secrets_swap(&(struct secrets){policy->secrets, values, used, NULL}, request, &read,
                           false, 0, &out, &err);
    char *result = memory_text(ok ? bytes_span(&out.body).data : "refused");
    secrets_swap_clear(&out);
    return result;
}

Test(secrets, a_placeholder_is_swapped_only_as_a_listed_field_to_a_listed_origin) {
    const char *form = "application/x-www-form-urlencoded; charset=UTF-8",
               *json = "application/json";
    const char *const cases[][4] = {
        {"https://a.test./x", form, "a&pass%5B0%5D=VITRINE_SECRET_p&",
         "a&pass%5B0%5D=a%26%0D%0A--b&"},
        {"https://a.test/", json, "[{\"pass[0]\" : \"VITRINE_SECRET_p\"}]",
         "[{\"pass[0]\" : \"a&\\r\\n--b\"}]"},
        {"http://a.test/", form, "pass[0]=VITRINE_SECRET_p", "refused"},
        {"https://a.test:444/", form, "pass[0]=VITRINE_SECRET_p", "refused"},
        {"https://a.test/", form, "VITRINE_SECRET_p", "refused"},
        {"https://a.test/", json,
         "{\"u\":\"VITRINE_SECRET_p\",\"u\":1,\"pass[0]\":\"VITRINE_SECRET_p\"}", "refused"},
        {"https://a.test/", json,
         "{\"u\":\"\\\"VITRINE_SECRET_p\",\"pass[0]\":\"VITRINE_SECRET_p\"}", "refused"},
        {"https://a.test/", "multipart/form-data; boundary=b",
         "--b\r\nContent-Disposition: form-data; name=\"pass[0]\"\r\n\r\nVITRINE_SECRET_p\r\n--b--",
         "refused"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *result = swap(cases[i][0], cases[i][1], cases[i][2]);
        cr_assert_str_eq(result, cases[i][3], "%s gave %s", cases[i][2], result);
    }
}

Test(redact, a_secret_is_found_however_it_was_escaped) {
    const char *secret = "p\\ \xc3\xbc%25\"ass";
    const char *const forms[] = {secret, "p%5C+%c3%BC%2525%22ass", "p\\\\ \\u00FC%25\\\"ass",
                                 "p&#92; &uuml;%25&#x22;ass"};
    for (size_t i = 0; i < COUNT(forms); i++) {
        AUTO_FREE char *text = memory_format("p=%s&", forms[i]);
        cr_assert(span_equals(redact_find(span_of(text), secret), forms[i]), "%s", text);
        cr_assert(redact_may_hold(span_of(text), secret));
    }
    cr_assert_null(redact_find(SPAN("p\\ \xc3\xbc%25\"as"), secret).data);
}

Test(secrets, a_short_value_is_turned_back_only_as_a_word) {
    json_auto_t *used = unit_json("{'pin': '4711', 'key': 'longer-value'}");
    AUTO_BYTES struct bytes text = {.limit = 200};
    struct error err;
    bytes_add(&text, SPAN("147110 <b>4711</b> xlonger-valuex"), &err);
    cr_assert(secrets_unswap(&(struct secrets){.used = used}, &text));
    cr_assert_str_eq(text.data, "147110 <b>VITRINE_SECRET_pin</b> xVITRINE_SECRET_keyx");
}

Test(totp, gives_the_codes_of_rfc_6238) {
    struct totp_code code;
    struct error err;
    cr_assert(totp_generate("gezd gnbv gy3t qojq gezd gnbv gy3t qojq", 1111111109, &code, &err));
    cr_assert_str_eq(code.text, "081804");
    cr_assert(totp_generate("otpauth://totp/a?digits=8&algorithm=SHA256&secret="
                            "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQGEZA",
                            59, &code, &err));
    cr_assert_str_eq(code.text, "46119246");
    cr_assert_not(totp_generate("not base32!", 0, &code, &err));
}
