#include "tests/support/unit.h"

Test(file, a_hostile_folder_leads_nowhere) {
    AUTO_SCRATCH struct scratch scratch = scratch_new();
    struct error err;
    AUTO_FD int inner = file_make_folder(scratch.fd, "a/b", &err);
    cr_assert(file_write(scratch.fd, "secret", SPAN("x"), &err));
    cr_assert(symlinkat("../../secret", inner, "link") == 0 &&
              symlinkat(scratch.path, inner, "folder") == 0 && mkfifoat(inner, "fifo", 0600) == 0);
    const char *const paths[] = {"link",         "folder/secret", "fifo",
                                 "../../secret", "/etc/passwd",   "."};
    for (size_t i = 0; i < COUNT(paths); i++)
        cr_assert_lt(file_open(inner, paths[i], O_RDONLY, &err), 0, "%s", paths[i]);
    cr_assert(file_remove_tree(scratch.fd, "a", &err));
    cr_assert_eq(faccessat(scratch.fd, "secret", F_OK, 0), 0, "removal follows no link");
}

Test(file, a_read_stops_at_its_limit) {
    AUTO_SCRATCH struct scratch scratch = scratch_new();
    AUTO_BYTES struct bytes fits = {.limit = 4}, small = {.limit = 3};
    struct error err;
    cr_assert(file_replace(scratch.fd, "f", SPAN("four"), 0600, &err));
    cr_assert(file_read(scratch.fd, "f", &fits, &err));
    cr_assert_not(file_read(scratch.fd, "f", &small, &err));
    assert_contains(err.message, "f: larger than the limit of 3");
}
