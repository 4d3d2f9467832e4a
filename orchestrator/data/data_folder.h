/* The data folder, and the server's own keys in it. Blocks, so it is used at start-up alone.
 *
 *   server.key    the signing key's seed, and the secret behind the storage and token keys
 *   signing.pub   admin.key   server.url   catalog.sqlite   audit.jsonl   retired-keys/   lock
 *   live/ID/      live/ID.sock   a session until it is sealed, or a browser in the pool
 *   server.config   server.tls-key   links to the files with secrets that lie elsewhere
 *   reserve       space that is kept for a full disk; see disk.h
 *   extensions/   packages, and locally their index
 *   profiles/     see profiles/profile_folder.h
 *   sessions/ID/  a sealed session, which is a complete bag */
#pragma once
#include "base/json.h"
#include "base/mac.h"
#include "recorder/evidence/trust.h"

#define DATA_SERVER_KEY "server.key"
#define DATA_ADMIN_KEY "admin.key"
#define DATA_PUBLIC_KEY TRUST_CURRENT
#define DATA_MEMBERSHIP "fleet.json"
#define DATA_CONFIG_LINK "server.config"
#define DATA_TLS_KEY_LINK "server.tls-key"
#define DATA_SERVER_LIMITS "server.limits"
#define DATA_SERVER_URL "server.url"
#define DATA_SMALL_WRITE_BYTES (1 << 20) /* ample for a few rows and audit entries */

struct data_folder {
    const char *path;
    int fd, lock_fd, reserve_fd, live_fd, sessions_fd, profiles_fd, extensions_fd;
    int secrets_fd; /* a fleet's; only held open, so that `vitrine run` finds and hides it */
    struct minisign_secret signing; /* changes at a rotation, so a thread needs its own copy */
    unsigned char storage_key[crypto_aead_xchacha20poly1305_ietf_KEYBYTES];
    unsigned char token_key[crypto_generichash_KEYBYTES];
    struct mac_key mac_key; /* the same on every node of a fleet */
};

/* Keeps `path`. Makes what is missing, and refuses a folder that another server is using. `secrets`
 * is NULL, or a fleet's folder of secrets, whose server.key is then used and not copied. */
bool data_folder_open(struct data_folder *data, const char *path, const char *secrets,
                      struct error *err);
/* The part of that which concerns server.key. The first leaves signing.pub as it is. */
bool data_folder_read_keys(struct data_folder *data, const char *secrets, struct error *err);
bool data_folder_load_keys(struct data_folder *data, const char *secrets, struct error *err);
/* Keeps the old public key, and forgets its secret half. A folder of secrets `is_flat`. */
bool data_folder_rotate(struct data_folder *data, const unsigned char *seed, bool is_flat,
                        struct error *err);
/* Makes `name` a symbolic link to `path`, so that `vitrine run` finds and hides that file. Without
 * a path, it removes the link. */
bool data_folder_link(const struct data_folder *data, const char *name, const char *path,
                      struct error *err);
bool data_folder_is_node(int data_fd); /* of a fleet */
/* The key of a session's spool. It is derived, so that a restarted server can still seal the
 * session. */
struct digest data_folder_spool_key(const struct data_folder *data, const char *session);
/* A new file without a name, which a host can read once it is linked into the host's folder. */
int data_folder_new_handover(const struct data_folder *data, struct error *err);

int64_t data_folder_reserved(const struct data_folder *data); /* in bytes */
/* Gives up part of the reserve, if less than `wanted_bytes` are free. For any time and thread. */
void data_folder_draw(const struct data_folder *data, int64_t wanted_bytes);
bool data_folder_was_used(const struct data_folder *data); /* so it must have a catalog */
