#include "orchestrator/sandbox/inside/initramfs.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "orchestrator/sandbox/inside/guest.h"
#include "orchestrator/sandbox/inside/supervisor.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <libkmod.h>
#include <stdio.h>
#include <sys/mman.h>

#define LIST_LIMIT MIB

static const char *const drivers[] = {"virtio_mmio",    "virtio_console", "virtio_rng",
                                      "virtio_balloon", "9pnet_virtio",   "9p"};

static bool add_content(struct archive *cpio, const char *name, struct span content) {
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, S_IFREG | 0500);
    archive_entry_set_nlink(entry, 1);
    archive_entry_set_size(entry, (int64_t)content.len);
    bool ok = archive_write_header(cpio, entry) == ARCHIVE_OK &&
              archive_write_data(cpio, content.data, content.len) == (ssize_t)content.len;
    archive_entry_free(entry);
    return ok || failed_to("write the guest's initramfs");
}

static bool add_file(struct archive *cpio, const char *name, const char *path) {
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *reading = memory_format("read %s", path);
    off_t size = lseek(fd, 0, SEEK_END);
    char *content = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (content == MAP_FAILED)
        return failed_to(reading);
    bool ok = add_content(cpio, name, (struct span){content, (size_t)size});
    munmap(content, (size_t)size);
    return ok;
}

static bool append(struct bytes *list, const char *item) {
    struct error err;
    return bytes_append(list, item, strlen(item) + 1, &err) || failed_to("list the arguments");
}

static bool add_list(struct archive *cpio, const char *name, const char *first, char *const *rest) {
    AUTO_BYTES struct bytes list = {.limit = LIST_LIMIT};
    bool ok = !first || append(&list, first);
    for (; ok && *rest; rest++)
        ok = append(&list, *rest);
    return ok && add_content(cpio, name, bytes_span(&list));
}

/* Takes `module`, and adds it after those that it needs. One that is built in has no path. */
static bool add_module(struct archive *cpio, struct kmod_module *module, struct bytes *added) {
    const char *path = kmod_module_get_path(module);
    AUTO_FREE char *name = memory_format("+%s", path ? basename(path) : "");
    bool ok = true;
    if (path && !memmem(bytes_span(added).data, added->len, name, strlen(name) + 1)) {
        struct kmod_list *needed = kmod_module_get_dependencies(module), *each;
        kmod_list_foreach(each, needed) {
            ok = ok && add_module(cpio, kmod_module_get_module(each), added);
        }
        kmod_module_unref_list(needed);
        ok = ok && add_file(cpio, name, path) && append(added, name);
    }
    kmod_module_unref(module);
    return ok;
}

static bool add_modules(struct archive *cpio) {
    AUTO_BYTES struct bytes added = {.limit = LIST_LIMIT};
    struct kmod_ctx *modules = kmod_new(SANDBOX_MODULES, (const char *[]){NULL});
    bool ok = modules || failed_to("read the kernel's modules");
    for (size_t i = 0; ok && i < COUNT(drivers); i++) {
        struct kmod_list *found = NULL;
        kmod_module_new_from_lookup(modules, drivers[i], &found);
        if (!found)
            fprintf(stderr,
                    "vitrine-init: the guest's kernel has no module %s; install linux-image-amd64, "
                    "or name another kernel in the setting vm.kernel\n",
                    drivers[i]);
        ok = found && add_module(cpio, kmod_module_get_module(found), &added);
        kmod_module_unref_list(found);
    }
    kmod_unref(modules);
    return ok && add_content(cpio, GUEST_MODULES, bytes_span(&added));
}

int initramfs_make(char *const *command) {
    AUTO_FD int fd = memfd_create("initramfs", 0);
    AUTO_FREE char *user = memory_format("%u", getuid());
    struct archive *cpio = archive_write_new();
    archive_write_set_format_cpio_newc(cpio);
    archive_write_open_fd(cpio, fd); /* a failure shows at the first write */
    bool ok = add_file(cpio, "init", SANDBOX_GUEST) && add_file(cpio, GUEST_FILTER, SANDBOX_FILTER);
    ok = ok && add_list(cpio, GUEST_ARGUMENTS, user, command) &&
         add_list(cpio, GUEST_ENVIRONMENT, NULL, environ) && add_modules(cpio);
    return archive_write_free(cpio) == ARCHIVE_OK && ok ? take_fd(&fd) : -1;
}
