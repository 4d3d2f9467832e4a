/* A repair only cuts the file's end off and changes one duration. The length that it gives is not
 * negative, and a second repair cuts nothing more and gives the same length. */
#include "base/os/file.h"
#include "recorder/video/mp4.h"
#include "tests/fuzz/fuzz.h"

#define END_MS 60000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FD int fd = fuzz_file(fuzz_input(data, size));
    AUTO_BYTES struct bytes repaired = {.limit = size + 1};
    struct error err;
    int64_t length_ms = -1, again_ms = -1;
    assert(mp4_repair(fd, END_MS, &length_ms, &err) && length_ms >= 0);
    assert(file_read_all(fd, &repaired, &err) && repaired.len <= size);
    size_t first = SIZE_MAX;
    for (size_t i = 0; i < repaired.len; i++) {
        if ((uint8_t)repaired.data[i] == data[i])
            continue;
        first = first < i ? first : i;
        assert(i - first < 4 && length_ms == END_MS);
    }
    assert(mp4_repair(fd, END_MS, &again_ms, &err) && again_ms == length_ms);
    assert(lseek(fd, 0, SEEK_END) == (off_t)repaired.len);
    return 0;
}
