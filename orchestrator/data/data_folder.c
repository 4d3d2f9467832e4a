#include "orchestrator/data/data_folder.h"

#include "base/json.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "recorder/evidence/audit_check.h"

#include <sys/file.h>

#define SERVER_KEY_FORMAT 1

enum purpose { FOR_TOKENS = 2, FOR_STORAGE, FOR_MACS };

bool data_folder_is_node(int data_fd) {
    return faccessat(data_fd, DATA_MEMBERSHIP, F_OK, 0) == 0;
}

static bool write_keys(int dir_fd, const json_t *file, struct error *err) {
    AUTO_FREE char *text = json_pretty(file);
    return file_replace(dir_fd, DATA_SERVER_KEY, span_of(text), 0600, err);
}

static json_t *make_keys(int dir_fd, struct error *err) {
    unsigned char secret[crypto_kdf_KEYBYTES], seed[crypto_sign_SEEDBYTES];
    if (faccessat(dir_fd, DATA_PUBLIC_KEY, F_OK, 0) == 0) {
        error_set(err, ERR_CONFLICT,
                  DATA_SERVER_KEY " is missing, but " DATA_PUBLIC_KEY " is there; restore it from "
                                  "a backup, or move " DATA_PUBLIC_KEY
                                  " away to start with new keys");
        return NULL;
    }
    randombytes_buf(secret, sizeof secret);
    randombytes_buf(seed, sizeof seed);
    json_auto_t *file =
        json_pack("{si so so}", "formatVersion", SERVER_KEY_FORMAT, "secret",
                  json_base64(secret, sizeof secret), "signing", json_base64(seed, sizeof seed));
    return write_keys(dir_fd, file, err) ? json_incref(file) : NULL;
}

static json_t *read_keys(int dir_fd, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = 64 * KIB};
    if (!file_read(dir_fd, DATA_SERVER_KEY, &text, err))
        return err->kind == ERR_NOT_FOUND ? make_keys(dir_fd, err) : NULL;
    json_t *file = json_read_document(bytes_span(&text), err);
    return file ? file : json_object(); /* which is then found to be damaged */
}

/* This opens the file by its path, because schedulers mount secrets as symlinks. */
static json_t *read_shared_keys(const char *secrets, struct error *err) {
    AUTO_FREE char *path = memory_format("%s/" DATA_SERVER_KEY, secrets);
    AUTO_BYTES struct bytes text = {.limit = 64 * KIB};
    if (file_read_path(path, &text, err))
        return json_read_document(bytes_span(&text), err) ?: json_object();
    error_set(err, err->kind, "fleet.secrets: %s; `vitrine fleet secrets` makes them",
              err->message);
    return NULL;
}

static bool write_public(const struct data_folder *data, int dir_fd, const char *name,
                         struct error *err) {
    AUTO_FREE char *public = minisign_public_write(&data->signing.public);
    return file_replace(dir_fd, name, span_of(public), 0644, err);
}

bool data_folder_read_keys(struct data_folder *data, const char *secrets, struct error *err) {
    unsigned char secret[crypto_kdf_KEYBYTES], seed[crypto_sign_SEEDBYTES];
    if (!secrets && data_folder_is_node(data->fd))
        return error_set(
            err, ERR_CONFLICT,
            "it is that of a node in a fleet; give it the setting \"fleet\", or choose "
            "another with --data");
    json_auto_t *file = secrets ? read_shared_keys(secrets, err) : read_keys(data->fd, err);
    if (!file)
        return false;
    if (json_int_or(file, "formatVersion", 0) > SERVER_KEY_FORMAT)
        return error_set(err, ERR_CONFLICT,
                         DATA_SERVER_KEY " is from a newer Vitrine; upgrade this one");
    if (!crypto_unbase64_exact(json_span(json_object_get(file, "secret")), secret, sizeof secret) ||
        !crypto_unbase64_exact(json_span(json_object_get(file, "signing")), seed, sizeof seed))
        return error_set(err, ERR_INVALID, DATA_SERVER_KEY " is damaged; restore it from a backup");
    crypto_kdf_derive_from_key(data->token_key, sizeof data->token_key, FOR_TOKENS, "vitrine_",
                               secret);
    crypto_kdf_derive_from_key(data->storage_key, sizeof data->storage_key, FOR_STORAGE, "vitrine_",
                               secret);
    crypto_kdf_derive_from_key(data->mac_key.bytes, sizeof data->mac_key.bytes, FOR_MACS,
                               "vitrine_", secret);
    minisign_from_seed(seed, &data->signing);
    return true;
}

bool data_folder_load_keys(struct data_folder *data, const char *secrets, struct error *err) {
    return data_folder_read_keys(data, secrets, err) &&
           write_public(data, data->fd, DATA_PUBLIC_KEY, err);
}

bool data_folder_rotate(struct data_folder *data, const unsigned char *seed, bool is_flat,
                        struct error *err) {
    json_auto_t *file = read_keys(data->fd, err);
    if (!json_object_size(file))
        return false;
    AUTO_FD int retired = is_flat ? -1 : file_make_folder(data->fd, TRUST_RETIRED, err);
    if (!is_flat && retired < 0)
        return false;
    AUTO_FREE char *name = memory_format("%s%s.pub", is_flat ? "retired-" : "",
                                         minisign_id(&data->signing.public).text);
    if (!write_public(data, is_flat ? data->fd : retired, name, err))
        return false;
    json_put(file, "signing", json_base64(seed, crypto_sign_SEEDBYTES));
    if (!write_keys(data->fd, file, err))
        return false;
    minisign_from_seed(seed, &data->signing);
    return write_public(data, data->fd, DATA_PUBLIC_KEY, err);
}

bool data_folder_was_used(const struct data_folder *data) {
    return faccessat(data->fd, AUDIT_LOG, F_OK, 0) == 0 ||
           faccessat(data->fd, DATA_ADMIN_KEY, F_OK, 0) == 0;
}

int64_t data_folder_reserved(const struct data_folder *data) {
    struct stat status;
    return fstat(data->reserve_fd, &status) == 0 ? status.st_size : 0;
}

/* This never gives up more than half, because another program may take what is given up. */
void data_folder_draw(const struct data_folder *data, int64_t wanted_bytes) {
    int64_t held = data_folder_reserved(data), lacking = wanted_bytes - file_free_bytes(data->fd);
    if (lacking > 0 &&
        ftruncate(data->reserve_fd, lacking < held / 2 ? held - lacking : held / 2) < 0)
        log_error("cannot use the reserved space: %m");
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
    data->reserve_fd = file_open(data->fd, "reserve", O_RDWR | O_CREAT, err);
    if (data->reserve_fd < 0)
        return false;
    data_folder_draw(data, DATA_SMALL_WRITE_BYTES);
    const struct {
        const char *name;
        int *fd;
    } folders[] = {{"live", &data->live_fd},
                   {"sessions", &data->sessions_fd},
                   {"profiles", &data->profiles_fd},
                   {"extensions", &data->extensions_fd}};
    for (size_t i = 0; i < COUNT(folders); i++)
        if ((*folders[i].fd = file_make_folder(data->fd, folders[i].name, err)) < 0)
            return false;
    return true;
}

bool data_folder_open(struct data_folder *data, const char *path, const char *secrets,
                      struct error *err) {
    *data = (struct data_folder){
        .path = path,
        .fd = -1,
        .lock_fd = -1,
        .reserve_fd = -1,
        .live_fd = -1,
        .sessions_fd = -1,
        .profiles_fd = -1,
        .extensions_fd = -1,
        .secrets_fd = secrets ? open(secrets, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1};
    return (open_parts(data, path, err) && data_folder_load_keys(data, secrets, err)) ||
           error_prefix(err, "data folder %s", path);
}

bool data_folder_link(const struct data_folder *data, const char *name, const char *path,
                      struct error *err) {
    struct stat status;
    if (fstatat(data->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode))
        unlinkat(data->fd, name, 0);
    if (!path)
        return true;
    AUTO_FREE char *target = file_absolute_path(path);
    return symlinkat(target, data->fd, name) == 0 ||
           error_set(err, ERR_SYSTEM,
                     "cannot make the link %s in the data folder: %m; move any file of that name",
                     name);
}

struct digest data_folder_spool_key(const struct data_folder *data, const char *session) {
    return mac_sign(&data->mac_key, "archive spool", span_of(session));
}

int data_folder_new_handover(const struct data_folder *data, struct error *err) {
    AUTO_FD int fd = openat(data->live_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0 && fchmod(fd, 0644) == 0) /* the host may run as another user */
        return take_fd(&fd);
    error_set(err, ERR_SYSTEM, "cannot make a file in the data folder: %m");
    return -1;
}
