/* The first byte says whether the rest is a tar archive or describes one. Unpacking it as a
 * profile's site data makes nothing outside the folder, and only plain files within the limit. What
 * it made packs and unpacks to the same files. A changed vault does not unpack. */
#include "base/os/file.h"
#include "profiles/profile_folder.h"
#include "profiles/site_data.h"
#include "tests/fuzz/fuzz.h"

#define TAR_BLOCK 512
#define TAR_SUM_AT 148

/* Or hardly any changed header would get past the reader's first check. */
static void mend_checksums(struct bytes *tar) {
    for (size_t at = 0; at + TAR_BLOCK <= tar->len; at += TAR_BLOCK) {
        char *block = tar->data + at;
        if (memcmp(block + 257, "ustar", 5) != 0)
            continue;
        unsigned sum = 0;
        memset(block + TAR_SUM_AT, ' ', 8);
        for (size_t i = 0; i < TAR_BLOCK; i++)
            sum += (unsigned char)block[i];
        snprintf(block + TAR_SUM_AT, 8, "%06o", sum & 0777777);
    }
}

static int seal(struct span tar, const struct vault_key *key) {
    AUTO_FREE struct vault *vault = memory_new(sizeof *vault);
    struct error err;
    int fd = fuzz_file(SPAN(""));
    assert(vault_create(vault, fd, key, PROFILE_FOLDER_SITE, &err) &&
           vault_write(vault, tar, &err) && vault_finish(vault, &err));
    return fd;
}

/* Returns the files, or NULL if it was refused. */
static json_t *unpack(int fd, const struct vault_key *key, int repacked_fd) {
    struct fuzz_folder folder;
    struct error err;
    fuzz_folder_init(&folder);
    AUTO_FD int profile = file_make_folder(folder.fd, FUZZ_INSIDE, &err);
    bool ok = site_data_unpack(fd, key, profile, &err);
    if (!ok)
        fuzz_check_error(&err);
    json_auto_t *files = fuzz_files_inside(folder.fd);
    if (ok && repacked_fd >= 0)
        assert(site_data_pack(profile, repacked_fd, key, &err));
    fuzz_folder_clear(&folder);
    return ok ? json_incref(files) : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span in = fuzz_input(data, size);
    AUTO_BYTES struct bytes tar = {.limit = 16 * MIB};
    if (sodium_init() < 0 || fuzz_climbs_too_far(in))
        return 0;
    if (fuzz_byte(&in) == 't') {
        fuzz_add(&tar, in);
        mend_checksums(&tar);
    } else {
        fuzz_archive_from(in, false, &tar);
    }
    struct vault_key key;
    vault_key_new((unsigned char[VAULT_STORAGE_KEY_BYTES]){0}, "fuzz", &key);
    AUTO_FD int sealed = seal(bytes_span(&tar), &key), repacked = fuzz_file(SPAN(""));
    json_auto_t *files = unpack(sealed, &key, repacked);
    off_t len = lseek(repacked, 0, SEEK_END);
    if (!len)
        return 0;
    json_auto_t *again = unpack(repacked, &key, -1);
    assert(json_equal(files, again));
    char byte;
    off_t at = len - 1 - (off_t)size % (len / 2);
    assert(pread(repacked, &byte, 1, at) == 1);
    assert(pwrite(repacked, &(char){(char)~byte}, 1, at) == 1 && !unpack(repacked, &key, -1));
    return 0;
}
