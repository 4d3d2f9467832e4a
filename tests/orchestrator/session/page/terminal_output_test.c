#include "orchestrator/session/page/terminal_output.h"
#include "tests/support/unit.h"

static bool shows(const char *typed, const char *const *messages) {
    struct terminal_output output = {0};
    for (; *messages; messages++)
        terminal_output_add(&output, span_of(*messages));
    bool shown = terminal_output_has(&output, span_of(typed));
    terminal_output_clear(&output);
    return shown;
}

Test(terminal_output, an_echo_is_found_across_messages_colours_and_wrapped_lines) {
    cr_assert(shows("rm a", (const char *[]){"[\"stdout\",\"r\"]",
                                             "[\"stdout\",\"m \\u001b[1;31m\\ra\"]", NULL}));
    cr_assert(shows("ls", (const char *[]){"0l", "0\x1b]0;title\as", NULL}));
}

Test(terminal_output, stars_and_the_wrapping_of_messages_are_no_echo) {
    cr_assert_not(shows("stdout", (const char *[]){"[\"stdout\",\"***\"]", NULL}));
    cr_assert_not(shows("abc", (const char *[]){"a then b then c", NULL}));
}
