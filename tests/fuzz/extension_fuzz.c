/* The first byte says whether the rest is a package or describes one. Unpacking makes nothing
 * outside the folder. What passed the inspection unpacks to as many files as it said, and packed
 * again is described the same. */
#include "base/os/file.h"
#include "identity/policy/extension_package.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span in = fuzz_input(data, size);
    AUTO_BYTES struct bytes package = {.limit = 16 * MIB}, repacked = {.limit = 16 * MIB};
    if (fuzz_climbs_too_far(in))
        return 0;
    if (fuzz_byte(&in) == 'z')
        fuzz_add(&package, in);
    else
        fuzz_archive_from(in, true, &package);
    struct error err = {0};
    json_auto_t *facts = extension_package_inspect(bytes_span(&package), &err);
    if (!facts)
        fuzz_check_error(&err);
    struct fuzz_folder folder;
    fuzz_folder_init(&folder);
    AUTO_FD int inside = file_make_folder(folder.fd, FUZZ_INSIDE, &err);
    bool unpacked = extension_package_unpack(bytes_span(&package), inside, &err);
    json_auto_t *files = fuzz_files_inside(folder.fd);
    if (facts) {
        assert(unpacked && json_int_or(facts, "files", 0) == (int64_t)json_object_size(files));
        assert(extension_package_pack(inside, &repacked, &err));
        json_auto_t *again = extension_package_inspect(bytes_span(&repacked), &err);
        json_object_del(facts, "size"); /* which counts files beside the extension's folder too */
        json_object_del(again, "size");
        assert(json_equal(facts, again));
    }
    fuzz_folder_clear(&folder);
    return 0;
}
