#include "orchestrator/session/files/file_copy.h"
#include "tests/support/unit.h"

static void check_copy(const char *at_first, const char *at_last, int64_t resumed_size) {
    AUTO_SCRATCH struct scratch scratch = scratch_new();
    struct error err;
    struct file_copy copy = FILE_COPY_NONE;
    cr_assert(file_write(scratch.fd, "first", span_of(at_first), &err) &&
              file_write(scratch.fd, "last", span_of(at_last), &err));
    AUTO_FD int first = file_open(scratch.fd, "first", O_RDONLY, &err);
    AUTO_FD int last = file_open(scratch.fd, "last", O_RDONLY, &err);
    cr_assert(file_copy_extend(&copy, scratch.fd, first, INT64_MAX, &err));
    file_copy_resume(&copy, last);
    cr_expect_eq(copy.size, resumed_size);
    cr_assert(file_copy_extend(&copy, scratch.fd, last, INT64_MAX, &err));
    AUTO_BYTES struct bytes content = {.limit = KIB};
    cr_assert(lseek(copy.fd, 0, SEEK_SET) == 0 && file_read_all(copy.fd, &content, &err));
    cr_expect_str_eq(content.data, at_last);
    struct digest got = crypto_digest_finish(&copy.hash), wanted = crypto_digest(span_of(at_last));
    cr_expect_str_eq(got.hex, wanted.hex);
    file_copy_clear(&copy);
}

Test(file_copy, goes_on_where_the_file_has_only_grown) {
    check_copy("one", "one two", 3);
}

Test(file_copy, begins_again_if_the_start_has_changed_or_gone) {
    check_copy("one", "uno due", 0);
    check_copy("one two", "one", 0);
}
