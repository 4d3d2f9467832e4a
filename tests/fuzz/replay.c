/* Runs a fuzz target once on each file named, in place of libFuzzer. */
#include "base/os/file.h"
#include "tests/fuzz/fuzz.h"

#include <signal.h>

static const char *volatile present = "";

static void name_the_input(int signal_number) {
    (void)signal_number;
    if (write(STDERR_FILENO, present, strlen(present)) > 0)
        (void)!write(STDERR_FILENO, " failed\n", 8);
}

/* So that the sanitizers' reports end in the handler above too. */
const char *__asan_default_options(void) { /* NOLINT(*-reserved-identifier) */
    return "abort_on_error=1";
}

int main(int argc, char **argv) {
    signal(SIGABRT, name_the_input);
    for (int i = 1; i < argc; i++) {
        AUTO_BYTES struct bytes content = {.limit = MIB};
        struct error err;
        if (!file_read_path(argv[i], &content, &err)) {
            fprintf(stderr, "%s\n", err.message);
            return 1;
        }
        present = argv[i];
        /* Of the exact size, so that reading past its end is seen. */
        AUTO_FREE uint8_t *input = malloc(content.len ?: 1);
        LLVMFuzzerTestOneInput(memcpy(input, bytes_span(&content).data, content.len), content.len);
    }
    present = "the check for leaks";
    printf("%s: %d inputs hold\n", argv[0], argc - 1);
    return argc < 2;
}
