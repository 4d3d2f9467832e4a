#include "orchestrator/sandbox/extension_folder.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/os/confine.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "base/text.h"
#include "identity/policy/extension_package.h"
#include "identity/policy/extension_rules.h"
#include "orchestrator/sandbox/inside/layout.h"

#include <locale.h>
#include <sys/file.h>
#include <time.h>

#define PARENT "/tmp"
#define PREFIX "vitrine-extensions-"
#define UNLOCKED_SECONDS 60 /* a new folder is without its lock for a moment */
#define ID_LETTERS 32

static bool remove_abandoned(void *user, const struct file_entry *entry, struct error *err) {
    (void)user;
    if (!text_starts(entry->name, PREFIX) || entry->stat.st_mtime > time(NULL) - UNLOCKED_SECONDS)
        return true;
    if (entry->stat.st_uid != geteuid()) {
        unlinkat(entry->dir_fd, entry->name, AT_REMOVEDIR); /* only root may, and only if empty */
        return true;
    }
    AUTO_FD int fd = file_open(entry->dir_fd, entry->name, O_RDONLY | O_DIRECTORY, err);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        file_remove_tree(entry->dir_fd, entry->name, err);
    return true;
}

void extension_folder_sweep(void) {
    struct error err;
    AUTO_FD int parent = open(PARENT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    file_walk(parent, 1, remove_abandoned, NULL, &err);
}

static bool unpack(int parent_fd, const struct launch_extension *extension, struct error *err) {
    AUTO_FD int source = extension->descriptor;
    AUTO_BYTES struct bytes package = {.limit = EXTENSION_MAX_PACKED};
    if (!file_read_all(source, &package, err))
        return false;
    if (!text_equals(crypto_digest(bytes_span(&package)).hex, extension->sha256))
        return error_set(err, ERR_SYSTEM, "its stored file has changed; install it again");
    AUTO_FD int folder = file_make_folder(parent_fd, extension->name, err);
    /* A store's own hashes, for which Chromium would refuse an unpacked extension. */
    return folder >= 0 && extension_package_unpack(bytes_span(&package), folder, err) &&
           file_remove_tree(folder, "_metadata", err);
}

bool extension_folder_make(struct extension_folder *folder, const struct launch_plan *plan,
                           struct error *err) {
    setlocale(LC_CTYPE, "C.UTF-8"); /* for the names in archives */
    AUTO_FD int parent = open(PARENT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    extension_folder_sweep();
    char path[] = PARENT "/" PREFIX "XXXXXX";
    if (!mkdtemp(path))
        return error_set(err, ERR_SYSTEM, "cannot make a folder for extensions in " PARENT ": %m");
    TEXT_SET(folder->path, path);
    folder->fd = file_open(parent, path + sizeof PARENT, O_RDONLY | O_DIRECTORY, err);
    if (folder->fd < 0)
        return false;
    flock(folder->fd, LOCK_EX);
    for (size_t i = 0; plan && i < plan->settings.extension_count; i++)
        if (!unpack(folder->fd, &plan->settings.extensions[i], err))
            return error_prefix(err, "the extension %s", plan->settings.extensions[i].name);
    return true;
}

void extension_folder_remove(struct extension_folder *folder) {
    if (!folder->path[0])
        return;
    struct error err; /* a later host removes what stays: under Landlock, the empty folder */
    AUTO_FD int parent = open(PARENT, O_PATH | O_DIRECTORY | O_CLOEXEC);
    file_remove_tree(parent, folder->path + sizeof PARENT, &err);
    drop_fd(&folder->fd);
    folder->path[0] = '\0';
}

bool extension_folder_deny_files(int profile_fd, const struct launch_plan *plan,
                                 struct error *err) {
    json_auto_t *preferences = json_object();
    for (size_t index = 0; index < plan->settings.extension_count; index++) {
        /* It asks under the id of the path, also for an extension whose key gives it another. */
        AUTO_FREE char *path =
            memory_format(SANDBOX_EXTENSIONS "/%s", plan->settings.extensions[index].name);
        struct digest id = crypto_digest(span_of(path));
        for (size_t i = 0; i < ID_LETTERS; i++)
            id.hex[i] = (char)('a' + text_hex_digit(id.hex[i]));
        AUTO_FREE char *key =
            memory_format("extensions.settings.%.*s.newAllowFileAccess", ID_LETTERS, id.hex);
        json_put(preferences, key, json_false());
    }
    if (!json_object_size(preferences))
        return true;
    AUTO_FREE char *text = json_compact(preferences);
    AUTO_FD int folder = file_make_folder(profile_fd, "Default", err);
    return folder >= 0 && file_write(folder, "Preferences", span_of(text), err);
}

int extension_folder_inspect_main(const char *uid) {
    AUTO_BYTES struct bytes package = {.limit = EXTENSION_MAX_PACKED};
    struct error err = {ERR_SYSTEM, "the user is not a number"};
    int64_t number = 0;
    setlocale(LC_CTYPE, "C.UTF-8");
    tzset();
    json_object_seed(0);
    bool ok = text_to_number(span_of(uid), 0, UINT32_MAX, &number) &&
              process_drop_privileges((uid_t)number, &err) &&
              confine_self(CONFINE_DESCRIPTORS, &err) && file_read_all(3, &package, &err);
    json_t *facts = ok ? extension_package_inspect(bytes_span(&package), &err) : NULL;
    if (facts)
        json_put(facts, "sha256", json_string(crypto_digest(bytes_span(&package)).hex));
    json_auto_t *result =
        facts ? json_pack("{so}", "extension", facts)
              : json_pack("{si so}", "kind", err.kind, "error", json_clean(err.message));
    return json_dumpfd(result, STDOUT_FILENO, JSON_COMPACT) != 0 || !facts;
}
