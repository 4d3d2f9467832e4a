/* Any text. A card number and a password are masked whatever comes before or after them on other
 * lines, and the result fits the room that callers give it. A terminal's echo is found after any
 * output. A command's parameters stay JSON. */
#include "base/mask.h"
#include "orchestrator/session/core/command_mask.h"
#include "orchestrator/session/page/terminal_output.h"
#include "tests/fuzz/fuzz.h"

#define CARD "4111111111111111"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span input = fuzz_input(data, size);
    AUTO_FREE char *line = fuzz_text(input), *text = memory_format("%s\n " CARD "\n%s", line, line);
    AUTO_BYTES struct bytes masked = {.limit = 2 * strlen(text) + 32};
    struct error err;
    assert(mask_text(span_of(text), NULL, &masked, &err));
    assert(!fuzz_holds(bytes_span(&masked), "\n " CARD "\n"));
    mask_find_card_start(input);

    struct terminal_output output = {0};
    terminal_output_add(&output, (struct span){input.data, size < 64 * KIB ? size : 64 * KIB});
    terminal_output_add(&output, SPAN("[\"stdout\", \"ls -l\"]"));
    assert(terminal_output_has(&output, SPAN("ls -l")));
    terminal_output_clear(&output);

    json_auto_t *params = json_pack("{s[{ss}] so}", "arguments", "value", "hunter22",
                                    "functionDeclaration", json_sprintf("a.value = b; %s", line));
    command_mask("Runtime.callFunctionOn", params);
    AUTO_FREE char *logged = params ? json_compact(json_object_get(params, "arguments")) : NULL;
    assert(!logged || !strstr(logged, "hunter22"));
    return 0;
}
