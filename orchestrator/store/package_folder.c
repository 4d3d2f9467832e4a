#include "orchestrator/store/package_folder.h"

#include "base/memory.h"
#include "base/os/file.h"

#include <stdio.h>

int package_folder_make_file(int folder_fd, struct error *err) {
    int fd = openat(folder_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        error_set(err, ERR_SYSTEM, "cannot make a file in the data folder: %m");
    return fd;
}

/* An earlier copy may be damaged, or in use, so it is replaced in one step. Each package has a
 * draft of its own, because two threads may be keeping packages. */
bool package_folder_keep(int folder_fd, int fd, const char *sha256, struct error *err) {
    AUTO_FREE char *draft = memory_format("%s.new", sha256);
    unlinkat(folder_fd, draft, 0);
    if (!file_link(fd, folder_fd, draft, err))
        return false;
    return renameat(folder_fd, draft, folder_fd, sha256) == 0 ||
           error_set(err, ERR_SYSTEM, "cannot store the package: %m");
}

int package_folder_open(int folder_fd, const char *name, const char *sha256, struct error *err) {
    int fd = file_open(folder_fd, sha256, O_RDONLY, err);
    if (fd < 0)
        error_set(err, ERR_UNAVAILABLE, "the file of the extension %s is lost; install it again",
                  name);
    return fd;
}

static bool remove_unwanted(void *wanted, const struct file_entry *entry, struct error *err) {
    (void)err;
    if (!json_object_get(wanted, entry->name))
        unlinkat(entry->dir_fd, entry->name, 0);
    return true;
}

bool package_folder_sweep(int folder_fd, const json_t *wanted, struct error *err) {
    return file_walk(folder_fd, 1, remove_unwanted, (void *)wanted, err);
}
