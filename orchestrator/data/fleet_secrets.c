#include "orchestrator/data/fleet_secrets.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"

#include <ctype.h>

struct reading {
    const char *folder;
    struct fleet_secrets *secrets;
};

static bool read_text(const char *folder, const char *name, struct bytes *text, struct error *err) {
    AUTO_FREE char *path = memory_format("%s/%s", folder, name);
    AUTO_BYTES struct bytes raw = {.limit = 4 * KIB};
    return file_read_path(path, &raw, err) && text_decode_file(bytes_span(&raw), text, err);
}

static bool read_admin_key(const struct reading *reading, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = 8 * KIB};
    if (!read_text(reading->folder, DATA_ADMIN_KEY, &text, err))
        return error_set(err, err->kind, "%s; `vitrine fleet secrets` makes them", err->message);
    struct span key = span_trim(bytes_span(&text));
    bool ok = key.len >= FLEET_ADMIN_KEY_MIN &&
              span_copy(key, reading->secrets->admin_key, sizeof reading->secrets->admin_key);
    for (size_t i = 0; ok && i < key.len; i++)
        ok = isgraph((unsigned char)key.data[i]);
    return ok || error_set(err, ERR_INVALID,
                           DATA_ADMIN_KEY " must be one line of %d to %d ASCII characters without "
                                          "spaces, such as `openssl rand -hex 24` prints",
                           FLEET_ADMIN_KEY_MIN, FLEET_ADMIN_KEY_MAX);
}

static bool read_public_key(void *user, const struct file_entry *entry, struct error *err) {
    const struct reading *reading = user;
    AUTO_BYTES struct bytes text = {.limit = 8 * KIB};
    return entry->name[0] == '.' || !text_ends(entry->name, ".pub") ||
           (read_text(reading->folder, entry->name, &text, err) &&
            trust_add(&reading->secrets->trust, bytes_span(&text), entry->name, err));
}

struct fleet_secrets *fleet_secrets_read(const char *folder, struct error *err) {
    struct reading reading = {folder, memory_new(sizeof *reading.secrets)};
    AUTO_FD int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        error_set(err, ERR_SYSTEM, "cannot list %.300s: %m", folder);
    else if (read_admin_key(&reading, err) && file_walk(fd, 1, read_public_key, &reading, err))
        return reading.secrets;
    free(reading.secrets);
    error_prefix(err, "fleet.secrets");
    return NULL;
}

static bool same(const struct minisign_public *a, const struct minisign_public *b) {
    return memcmp(a->key, b->key, sizeof a->key) == 0;
}

bool fleet_secrets_list(const struct fleet_secrets *secrets, const char *public_key) {
    struct minisign_public key;
    struct error err;
    if (!minisign_public_read(span_of(public_key), &key, &err))
        return false;
    for (size_t i = 0; i < secrets->trust.count; i++)
        if (same(&secrets->trust.keys[i], &key))
            return true;
    return false;
}

/* The key that is in use is no retired one, though an earlier start may have listed it there. */
static bool keep(const struct minisign_public *key, const struct data_folder *data,
                 struct error *err) {
    AUTO_FD int retired = file_make_folder(data->fd, TRUST_RETIRED, err);
    AUTO_FREE char *name = memory_format("%s.pub", minisign_id(key).text);
    AUTO_FREE char *text = minisign_public_write(key);
    if (retired < 0)
        return false;
    if (same(key, &data->signing.public)) {
        unlinkat(retired, name, 0);
        return true;
    }
    return faccessat(retired, name, F_OK, 0) == 0 ||
           file_replace(retired, name, span_of(text), 0644, err);
}

bool fleet_secrets_trust(const struct fleet_secrets *secrets, const struct data_folder *data,
                         struct error *err) {
    for (size_t i = 0; i < secrets->trust.count; i++)
        if (!keep(&secrets->trust.keys[i], data, err))
            return false;
    return keep(&data->signing.public, data, err);
}

bool fleet_secrets_trust_one(const char *public_key, const struct data_folder *data,
                             struct error *err) {
    struct minisign_public key;
    return minisign_public_read(span_of(public_key), &key, err) && keep(&key, data, err);
}
