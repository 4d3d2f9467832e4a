/* Any text, as a page, a request and a path. What another site showed is found whatever stands
 * around it, and a rule that is learned from a path allows that path. */
#include "base/url.h"
#include "identity/net/path_pattern.h"
#include "orchestrator/learning/write_patterns.h"
#include "orchestrator/session/monitor/fingerprints.h"
#include "recorder/log/habits.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span input = fuzz_input(data, size);
    AUTO_FREE char *line = fuzz_text(input), *sent = memory_format("%s\n482913\n%s", line, line);
    struct fingerprints *prints = fingerprints_new();
    struct text_flow flow = {0};
    fingerprints_add_shown(prints, "mail.test", SPAN("482913"));
    fingerprints_note_typed(prints, span_of(sent));
    fingerprints_add_shown(prints, "evil.test", input);
    fingerprints_add_public(prints, "evil.test", input);
    fingerprints_find(prints, "evil.test", span_of(sent), &flow);
    assert(text_equals(flow.from.name, "mail.test"));
    fingerprints_free(prints);

    habits_of_request("POST", line);
    AUTO_BYTES struct bytes path = {.limit = 4 * KIB};
    struct error err;
    for (struct span rest = span_of(line); rest.data && path.len < KIB;) {
        bytes_add(&path, SPAN("/p"), &err); /* Chromium has resolved any dots */
        url_encode(span_cut(&rest, '/'), &path, &err);
    }
    json_auto_t *writes = json_object();
    write_patterns_add(writes, "POST", "", bytes_span(&path), 0);
    json_auto_t *rules = write_patterns_finish(writes);
    assert(path_is_within(json_span(json_at(json_array_get(rules, 0), "url")), bytes_span(&path)));
    return 0;
}
