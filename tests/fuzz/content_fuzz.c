/* The input is a content type, a newline and a body. Whatever stands around a known value, masking
 * takes it out, and binary data keeps its length. Every other reader of content takes the body too,
 * and a line of the index stays one line. */
#include "recorder/archive/notes.h"
#include "recorder/archive/script_call.h"
#include "recorder/masking/masker.h"
#include "recorder/rerun/comparison.h"
#include "recorder/warc/cdxj.h"
#include "tests/fuzz/fuzz.h"

#define VALUE "Kn0wn-value"

static void check_masking(const char *type, struct span in) {
    AUTO_MASKER struct masker masker;
    AUTO_BYTES struct bytes body = {.limit = MIB}, out = {.limit = 64 * MIB};
    struct error err;
    masker_init(&masker);
    known_values_add(masker.known, SPAN(VALUE), "text", NULL, false);
    fuzz_add(&body, fuzz_take(&in, in.len / 2));
    fuzz_add(&body, SPAN(VALUE));
    fuzz_add(&body, in);
    struct sent_text sent = {bytes_span(&body), .content_type = type};
    masker_learn_sent(&masker, &sent);
    known_values_finish(masker.known);
    assert(masker_add_sent(&masker, &sent, &out, &err) && !fuzz_holds(bytes_span(&out), VALUE));
    assert(!masker_is_binary(sent.text) || out.len == body.len);
    json_auto_t *url = masker_url(&masker, sent.text, 0),
                *header = masker_header(&masker, type, sent.text, true);
    assert(!fuzz_holds(json_span(url), VALUE) && !fuzz_holds(json_span(header), VALUE));
    struct variables variables;
    variables_init(&variables);
    comparison_of_urls(&(struct comparison){.variables = &variables}, bytes_span(&out), sent.text);
    variables_clear(&variables);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span body = fuzz_input(data, size), first_line = span_cut(&body, '\n');
    AUTO_FREE char *type = fuzz_text(first_line);
    body = body.data ? body : SPAN("");
    check_masking(type, body);
    json_auto_t *summary = notes_summary(type, body), *source = json_clean_span(first_line, MIB);
    assert(json_is_string(summary));
    AUTO_SCRIPT_CALL struct script_call call = script_call_read(source, body);
    assert(json_is_string(call.source) && call.arguments);
    json_auto_t *headers = warc_headers_new("response", "http://a.test/", 0, "text/plain");
    json_auto_t *line =
        cdxj_line(&(struct cdxj_entry){headers, .filename = "a", .method = "POST", type, body});
    assert(strchr(json_string_value(line), '\n') ==
           json_string_value(line) + json_string_length(line) - 1);
    return 0;
}
