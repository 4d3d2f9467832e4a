/* A request's body. The parts of a form lie in order within it, and hold no boundary. A password
 * beside any other value is masked in a form, in JSON and in a part. A mask that is cut off is not
 * called whole. A secret is found however a URL or JSON escapes it. */
#include "base/multipart.h"
#include "base/redact.h"
#include "base/url.h"
#include "orchestrator/session/network/body_mask.h"
#include "tests/fuzz/fuzz.h"

#define MULTIPART "multipart/form-data; boundary=b"
#define PASSWORD "hunter22"

static void check_parts(const char *type, struct span body) {
    struct multipart form;
    struct error err;
    if (!multipart_begin(&form, type, body, &err))
        return;
    for (const char *from = body.data; multipart_next(&form); from = form.rest.data) {
        assert(form.content.data > from && form.content.data + form.content.len < form.rest.data);
        assert(form.rest.data + form.rest.len == body.data + body.len);
        assert(!fuzz_holds(form.content, form.delimiter));
    }
}

static void check_mask(const char *type, struct span body, bool hides_password) {
    struct body_masking masking = {.words = {(const char *[]){"pass"}, 1}};
    AUTO_BYTES struct bytes all = {.limit = 8 * body.len + KIB}, cut = {.limit = body.len / 2};
    body_mask(type, body, &masking, &all);
    assert(!body_mask(type, body, &masking, &cut) || cut.len == all.len);
    assert(!hides_password || !fuzz_holds(bytes_span(&all), PASSWORD));
}

static void check_secret(const char *secret, const char *escaped) {
    AUTO_FREE char *text = memory_format("a=%s&b", escaped);
    assert(redact_find(span_of(text), secret).data && redact_may_hold(span_of(text), secret));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span body = fuzz_input(data, size);
    AUTO_FREE char *line = fuzz_text(span_cut(&body, '\n'));
    body = fuzz_take(&body, body.len);
    check_parts(line, body);
    check_mask(line, body, false);

    json_auto_t *string = json_string(line);
    AUTO_BYTES struct bytes encoded = {.limit = 3 * size + 1};
    struct error err;
    if (!json_string_length(string) || strstr(line, PASSWORD))
        return 0;
    assert(url_encode(span_of(line), &encoded, &err));
    AUTO_FREE char *quoted = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    AUTO_FREE char *form = memory_format("a=%s&password=" PASSWORD, encoded.data);
    AUTO_FREE char *json = memory_format("{\"a\":[%s],\"password\":\"" PASSWORD "\"}", quoted);
    AUTO_FREE char *parts =
        memory_format("--b\r\nA: a\r\n\r\n%s\r\n--b\r\nContent-Disposition: form-data; "
                      "name=\"password\"\r\n\r\n" PASSWORD "\r\n--b--",
                      line);
    check_mask("", span_of(form), true);
    check_mask("", span_of(json), true);
    check_mask(MULTIPART, span_of(parts), true);
    check_secret(line, line);
    check_secret(line, encoded.data);
    check_secret(line, quoted);
    return 0;
}
