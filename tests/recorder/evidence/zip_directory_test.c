#include "recorder/evidence/zip_directory.h"

#include "tests/support/unit.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/mman.h>

struct zip {
    char bytes[4096];
    size_t len;
};

static struct zip zip_of_two(const char *options) {
    struct zip zip = {0};
    struct archive *writer = archive_write_new();
    archive_write_set_format_zip(writer);
    cr_assert_eq(archive_write_set_options(writer, options), ARCHIVE_OK);
    archive_write_open_memory(writer, zip.bytes, sizeof zip.bytes, &zip.len);
    for (size_t i = 0; i < 2; i++) {
        struct archive_entry *entry = archive_entry_new();
        archive_entry_set_pathname(entry, i ? "file-b" : "file-a");
        archive_entry_set_mode(entry, S_IFREG | 0600);
        archive_entry_set_size(entry, 0);
        cr_assert_eq(archive_write_header(writer, entry), ARCHIVE_OK);
        archive_entry_free(entry);
    }
    archive_write_free(writer);
    return zip;
}

static bool agrees(const struct zip *zip, int64_t entries) {
    struct error err;
    AUTO_FD int fd = memfd_create("zip", MFD_CLOEXEC);
    cr_assert(file_write_all(fd, (struct span){zip->bytes, zip->len}, &err));
    return zip_directory_agrees(fd, entries, &err);
}

static char *find_from(struct zip *zip, const char *from, const char *text) {
    char *at = memmem(from, zip->len - (size_t)(from - zip->bytes), text, strlen(text));
    cr_assert(at);
    return at;
}

Test(zip_directory, names_that_were_swapped_in_the_directory_are_noticed) {
    static const char *const options[] = {"zip:compression=store", "zip:zip64"};
    for (size_t i = 0; i < COUNT(options); i++) {
        struct zip zip = zip_of_two(options[i]);
        cr_assert(agrees(&zip, 2), "%s", options[i]);
        const char *directory = find_from(&zip, zip.bytes, "PK\1\2");
        char *a = find_from(&zip, directory, "file-a"), *b = find_from(&zip, directory, "file-b");
        a[5] = 'b';
        b[5] = 'a';
        cr_assert_not(agrees(&zip, 2), "%s", options[i]);
    }
}

Test(zip_directory, another_method_in_the_directory_is_noticed) {
    struct zip zip = zip_of_two("zip:compression=store");
    find_from(&zip, zip.bytes, "PK\1\2")[10] = 8;
    cr_assert_not(agrees(&zip, 2));
}

Test(zip_directory, an_entry_that_the_reader_passed_over_is_noticed) {
    struct zip zip = zip_of_two("zip:compression=store");
    cr_assert_not(agrees(&zip, 1));
    cr_assert_not(agrees(&zip, 3));
}

Test(zip_directory, a_second_name_in_the_directory_alone_is_noticed) {
    struct zip zip = zip_of_two("zip:compression=store");
    char *field =
        find_from(&zip, find_from(&zip, zip.bytes, "PK\1\2"), "file-a") + strlen("file-a");
    field[0] = 'u';
    field[1] = 'p';
    cr_assert_not(agrees(&zip, 2));
}
