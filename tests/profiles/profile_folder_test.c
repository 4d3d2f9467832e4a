#include "profiles/profile_folder.h"
#include "profiles/site_data.h"
#include "tests/support/unit.h"

#include <sys/mman.h>

static const unsigned char storage_key[VAULT_STORAGE_KEY_BYTES] = {1};

Test(vault, opens_only_whole_and_only_as_its_own_part_of_its_own_profile) {
    struct vault_key key, found;
    struct error err;
    AUTO_FD int fd = memfd_create("vault", 0);
    AUTO_FREE char *text = memset(memory_new(2 * VAULT_CHUNK), 'x', 2 * VAULT_CHUNK - 4);
    json_auto_t *value = json_pack("[s]", text); /* two chunks exactly, then an empty last one */
    vault_key_new(storage_key, "a/default", &key);
    cr_assert(vault_write_json(fd, &key, PROFILE_FOLDER_JAR, value, &err));
    cr_assert_not(vault_key_of(fd, storage_key, "b/default", &found, &err));
    cr_assert(vault_key_of(fd, storage_key, "a/default", &found, &err));
    json_auto_t *back = vault_read_json(fd, &found, PROFILE_FOLDER_JAR, &err);
    cr_assert(json_equal(back, value));
    cr_assert_not(vault_check(fd, &found, PROFILE_FOLDER_SITE, &err));
    cr_assert_eq(
        ftruncate(fd, lseek(fd, 0, SEEK_END) - crypto_secretstream_xchacha20poly1305_ABYTES), 0);
    cr_assert_not(vault_check(fd, &found, PROFILE_FOLDER_JAR, &err));
}

Test(site_data, keeps_storage_and_leaves_out_caches_and_links) {
    AUTO_SCRATCH struct scratch from = scratch_new(), to = scratch_new();
    struct vault_key key;
    struct error err;
    vault_key_new(storage_key, "a/default", &key);
    AUTO_FD int db = file_make_folder(from.fd, "Default/IndexedDB/a", &err);
    AUTO_FD int cache = file_make_folder(from.fd, "Default/Cache", &err);
    AUTO_FD int fd = memfd_create("site", 0);
    cr_assert(file_write(cache, "x", SPAN("cached"), &err) &&
              symlinkat("/etc/passwd", db, "link") == 0);
    cr_assert(site_data_pack(from.fd, fd, &key, &err) && lseek(fd, 0, SEEK_END) == 0);
    cr_assert(file_write(db, "3.log", SPAN("kept"), &err) &&
              site_data_pack(from.fd, fd, &key, &err));
    cr_assert(site_data_unpack(fd, &key, to.fd, &err), "%s", err.message);
    AUTO_BYTES struct bytes text = {.limit = 9};
    cr_assert(file_read(to.fd, "Default/IndexedDB/a/3.log", &text, &err) &&
              text_equals(text.data, "kept"));
    cr_assert(faccessat(to.fd, "Default/Cache", F_OK, 0) < 0 &&
              faccessat(to.fd, "Default/IndexedDB/a/link", F_OK, 0) < 0);
}

Test(profile_folder, a_damaged_save_makes_no_version) {
    AUTO_SCRATCH struct scratch scratch = scratch_new();
    struct profile_folder store = {scratch.fd, storage_key, "a", "default", false};
    json_auto_t *jar = unit_json("{'cookies': [1], 'origins': []}"), *note = json_object();
    struct error err;
    json_auto_t *first = profile_folder_commit_jar(&store, jar, note, &err);
    AUTO_FD int torn = file_open(scratch.fd, "torn", O_RDWR | O_CREAT, &err);
    cr_assert(first && file_write_all(torn, SPAN("VITRINE-VAULT"), &err));
    cr_assert_null(profile_folder_commit(&store, torn, -1, note, &err));
    json_auto_t *versions = profile_folder_list(&store, &err),
                *current = profile_folder_read_jar(&store, &err);
    cr_assert(json_array_size(versions) == 1 && json_equal(current, jar));
}
