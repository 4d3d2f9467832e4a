#include "recorder/evidence/trust.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"

bool trust_add(struct trust *trust, struct span text, const char *name, struct error *err) {
    if (trust->count == TRUST_MAX_KEYS)
        return error_set(err, ERR_LIMIT, "at most %d keys can be trusted at once", TRUST_MAX_KEYS);
    return minisign_public_read(text, &trust->keys[trust->count++], err) ||
           error_prefix(err, "%s", name);
}

bool trust_add_file(struct trust *trust, const char *path, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = 4 * KIB};
    return file_read_path(path, &text, err) && trust_add(trust, bytes_span(&text), path, err);
}

static bool add_retired(void *trust, const struct file_entry *entry, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = 4 * KIB};
    if (!text_ends(entry->name, ".pub"))
        return true;
    return file_read(entry->dir_fd, entry->name, &text, err) &&
           trust_add(trust, bytes_span(&text), entry->name, err);
}

bool trust_add_data_folder(struct trust *trust, const char *folder, struct error *err) {
    AUTO_FREE char *current = memory_format("%s/" TRUST_CURRENT, folder),
                   *path = memory_format("%s/" TRUST_RETIRED, folder);
    AUTO_FD int retired = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return trust_add_file(trust, current, err) &&
           (retired < 0 || file_walk(retired, 1, add_retired, trust, err));
}
