/* A table of mounts. Each that is read has both paths, which end in no slash. A folder's name comes
 * back whole however the kernel had to escape it. */
#include "orchestrator/cli/bridge/mounts.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    json_auto_t *mounts = mounts_parse(fuzz_input(data, size));
    const char *id;
    json_t *mount;
    json_object_foreach (mounts, id, mount) {
        const char *root = json_text_at(mount, "root"), *point = json_text_at(mount, "point");
        assert(root && point && !text_ends(root, "/") && !text_ends(point, "/"));
    }

    AUTO_FREE char *name = fuzz_text(fuzz_input(data, size));
    AUTO_FREE char *path = memory_format("/%s.", name);
    AUTO_BYTES struct bytes line = {.limit = 4 * size + KIB};
    struct error err;
    fuzz_add(&line, SPAN("7 1 0:1 / "));
    for (const char *c = path; *c; c++)
        bytes_format(&line, &err, strchr(" \t\n\\", *c) ? "\\%03o" : "%c", *c);
    json_auto_t *one = mounts_parse(bytes_span(&line));
    assert(text_equals(json_text_at(one, "7.point"), path));
    return 0;
}
