/* What is read as a typed time is read the same once the server has written it out. */
#include "base/clock.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = fuzz_text(fuzz_input(data, size));
    bool is_date;
    int64_t ms = clock_parse_typed(text, &is_date);
    assert(ms >= -1);
    if (ms >= 0 && ms < clock_parse("9999-12-31"))
        assert(clock_parse_typed(clock_format(ms).text, &is_date) == ms && !is_date);
    return 0;
}
