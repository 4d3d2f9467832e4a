#include "orchestrator/server/data_folder.h"

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"

#include <sys/file.h>

#define SERVER_KEY "server.key"
#define SERVER_KEY_FORMAT 1

enum purpose { FOR_SIGNING = 1, FOR_TOKENS, FOR_STORAGE };

static bool make_secret(int dir_fd, unsigned char *secret, struct error *err) {
    if (faccessat(dir_fd, DATA_PUBLIC_KEY, F_OK, 0) == 0)
        return error_set(err, ERR_CONFLICT,
                         SERVER_KEY
                         " is missing, but " DATA_PUBLIC_KEY " is there; restore it from "
                         "a backup, or move " DATA_PUBLIC_KEY " away to start with new keys");
    crypto_kdf_keygen(secret);
    AUTO_FREE char *encoded = crypto_base64(secret, crypto_kdf_KEYBYTES);
    json_auto_t *file = json_pack("{si ss}", "formatVersion", SERVER_KEY_FORMAT, "secret", encoded);
    AUTO_FREE char *text = json_pretty(file);
    return file_replace(dir_fd, SERVER_KEY, span_of(text), 0600, err);
}

static bool load_secret(int dir_fd, unsigned char *secret, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = 64 * KIB};
    if (!file_read(dir_fd, SERVER_KEY, &text, err))
        return err->kind == ERR_NOT_FOUND && make_secret(dir_fd, secret, err);
    json_auto_t *file = json_read_document(bytes_span(&text), err);
    if (json_int_or(file, "formatVersion", 0) > SERVER_KEY_FORMAT)
        return error_set(err, ERR_CONFLICT,
                         SERVER_KEY " is from a newer Vitrine; upgrade this one");
    return crypto_unbase64_exact(json_span(json_object_get(file, "secret")), secret,
                                 crypto_kdf_KEYBYTES) ||
           error_set(err, ERR_INVALID, SERVER_KEY " is damaged; restore it from a backup");
}

static bool load_keys(struct data_folder *data, struct error *err) {
    unsigned char secret[crypto_kdf_KEYBYTES], seed[crypto_sign_SEEDBYTES];
    if (!load_secret(data->fd, secret, err))
        return false;
    crypto_kdf_derive_from_key(seed, sizeof seed, FOR_SIGNING, "vitrine_", secret);
    crypto_kdf_derive_from_key(data->token_key, sizeof data->token_key, FOR_TOKENS, "vitrine_",
                               secret);
    crypto_kdf_derive_from_key(data->storage_key, sizeof data->storage_key, FOR_STORAGE, "vitrine_",
                               secret);
    minisign_from_seed(seed, &data->signing);
    sodium_memzero(secret, sizeof secret);
    sodium_memzero(seed, sizeof seed);
    AUTO_FREE char *public = minisign_public_write(&data->signing.public);
    return file_replace(data->fd, DATA_PUBLIC_KEY, span_of(public), 0644, err);
}

static bool open_parts(struct data_folder *data, const char *path, struct error *err) {
    if (!file_make_path(path, err))
        return error_set(err, err->kind, "%s; choose another with --data", err->message);
    data->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (data->fd < 0 || faccessat(data->fd, ".", W_OK, 0) < 0)
        return error_set(err, ERR_SYSTEM, "cannot write there: %m; choose another with --data");
    data->lock_fd = file_open(data->fd, "lock", O_RDWR | O_CREAT, err);
    if (data->lock_fd < 0)
        return false;
    if (flock(data->lock_fd, LOCK_EX | LOCK_NB) < 0)
        return error_set(
            err, ERR_CONFLICT,
            "another server is using it; stop that one, or choose another with --data");
    data->live_fd = file_make_folder(data->fd, "live", err);
    data->sessions_fd = data->live_fd < 0 ? -1 : file_make_folder(data->fd, "sessions", err);
    data->profiles_fd = data->sessions_fd < 0 ? -1 : file_make_folder(data->fd, "profiles", err);
    return data->profiles_fd >= 0 && load_keys(data, err);
}

bool data_folder_open(struct data_folder *data, const char *path, struct error *err) {
    *data = (struct data_folder){
        .fd = -1, .lock_fd = -1, .live_fd = -1, .sessions_fd = -1, .profiles_fd = -1};
    return open_parts(data, path, err) || error_prefix(err, "data folder %s", path);
}
