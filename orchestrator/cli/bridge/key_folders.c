#include "orchestrator/cli/bridge/key_folders.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/cli/bridge/mounts.h"
#include "orchestrator/data/data_folder.h"
#include "orchestrator/data/settings.h"

#include <dirent.h>
#include <limits.h>

#define MOUNT_TABLE_LIMIT (64 * MIB)

struct search {
    json_t *found;
    json_t *own_mounts;
};

static json_t *read_mounts(const char *process, struct error *err) {
    AUTO_FREE char *path = memory_format("/proc/%s/mountinfo", process);
    AUTO_BYTES struct bytes text = {.limit = MOUNT_TABLE_LIMIT};
    return file_read_path(path, &text, err) ? mounts_parse(bytes_span(&text)) : NULL;
}

static bool look_at(int fd, const char *path, struct statx *status) {
    return statx(fd, path, AT_EMPTY_PATH | AT_NO_AUTOMOUNT, STATX_INO | STATX_MNT_ID, status) == 0;
}

static void add_if_same(struct search *search, const char *path, const struct statx *wanted) {
    struct statx status;
    if (look_at(AT_FDCWD, path, &status) && status.stx_ino == wanted->stx_ino &&
        status.stx_dev_major == wanted->stx_dev_major &&
        status.stx_dev_minor == wanted->stx_dev_minor)
        json_object_set_new_nocheck(search->found, path, json_true());
}

static const json_t *mount_of(const json_t *mounts, const struct statx *status) {
    AUTO_FREE char *id = memory_format("%llu", (unsigned long long)status->stx_mnt_id);
    return json_object_get(mounts, id);
}

/* A file system may be mounted in several places, and a server in a container knows its folder by
 * another name. So the way leads through the path within the file system. */
static void add_every_path(struct search *search, int fd, const json_t *their_mounts) {
    AUTO_FREE char *link = memory_format("/proc/self/fd/%d", fd);
    char path[PATH_MAX] = "";
    struct statx wanted, top;
    if (readlink(link, path, sizeof path - 1) < 0 || !look_at(fd, "", &wanted))
        return;
    add_if_same(search, path, &wanted);
    const json_t *home = mount_of(their_mounts, &wanted) ?: mount_of(search->own_mounts, &wanted);
    const char *rest = home ? mounts_below(path, json_text_at(home, "point")) : NULL;
    if (!rest)
        return;
    AUTO_FREE char *inner = memory_format("%s%s", json_text_at(home, "root"), rest);
    const char *id;
    json_t *mount;
    json_object_foreach (search->own_mounts, id, mount) {
        const char *root = json_text_at(mount, "root"), *point = json_text_at(mount, "point");
        if (!json_equal(json_at(mount, "device"), json_at(home, "device")))
            continue;
        if ((rest = mounts_below(inner, root))) {
            AUTO_FREE char *other = memory_format("%s%s", point, rest);
            add_if_same(search, other, &wanted);
        } else if (mounts_below(root, inner) && look_at(AT_FDCWD, point, &top) &&
                   mount_of(search->own_mounts, &top) == mount) {
            json_object_set_new_nocheck(search->found, point, json_true()); /* shows a part of it */
        }
    }
}

static void add_if_it_has_keys(struct search *search, int at, const char *path,
                               const json_t *their_mounts) {
    static const char *const keys[] = {DATA_ADMIN_KEY, DATA_SERVER_KEY, DATA_CONFIG_LINK,
                                       DATA_TLS_KEY_LINK};
    AUTO_FD int folder = openat(at, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (size_t i = 0; folder >= 0 && i < COUNT(keys); i++) {
        AUTO_FD int key = openat(folder, keys[i], O_PATH | O_CLOEXEC);
        if (key < 0)
            continue;
        add_every_path(search, folder, their_mounts);
        add_every_path(search, key, their_mounts);
    }
}

static bool is_server(const char *process) {
    AUTO_FREE char *path = memory_format("/proc/%s/comm", process);
    AUTO_BYTES struct bytes name = {.limit = KIB};
    struct error gone;
    return file_read_path(path, &name, &gone) && span_equals(bytes_span(&name), "vitrine-server\n");
}

/* A server keeps these folders open. One that cannot be looked into is another user's, and so are
 * its files. */
static void add_those_of(struct search *search, const char *process) {
    AUTO_FREE char *path = memory_format("/proc/%s/fd", process);
    struct error gone;
    json_auto_t *mounts = read_mounts(process, &gone);
    DIR *open_files = opendir(path);
    if (!open_files)
        return;
    for (struct dirent *entry; (entry = readdir(open_files));)
        add_if_it_has_keys(search, dirfd(open_files), entry->d_name, mounts);
    closedir(open_files);
}

json_t *key_folders_find(struct error *err) {
    json_auto_t *mounts = read_mounts("self", err);
    DIR *processes = mounts ? opendir("/proc") : NULL;
    if (!processes) {
        error_set(err, ERR_UNAVAILABLE, "cannot read /proc: %m; mount it");
        return NULL;
    }
    struct search search = {json_object(), mounts};
    AUTO_FREE char *named = settings_data_folder();
    if (named)
        add_if_it_has_keys(&search, AT_FDCWD, named, NULL);
    int64_t pid;
    for (struct dirent *entry; (entry = readdir(processes));)
        if (text_to_number(span_of(entry->d_name), 1, INT32_MAX, &pid) && is_server(entry->d_name))
            add_those_of(&search, entry->d_name);
    closedir(processes);
    return search.found;
}
