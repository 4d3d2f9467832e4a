/* Encrypted files. Each has a data key of its own, stored in it wrapped under the server's storage
 * key, so a session host can be given one file's key and no other. Blocks.
 *
 * Format 1: "VITRINE-VAULT", a version byte, the wrapped key (XChaCha20-Poly1305, bound to the
 * profile's name), and a libsodium secretstream in chunks of 64 KiB, bound to the part's name. */
#pragma once
#include "base/crypto.h"
#include "base/json.h"

#define VAULT_CHUNK ((size_t)64 << 10)
#define VAULT_STORAGE_KEY_BYTES crypto_aead_xchacha20poly1305_ietf_KEYBYTES

struct vault_key {
    unsigned char key[crypto_secretstream_xchacha20poly1305_KEYBYTES];
    unsigned char nonce[crypto_aead_xchacha20poly1305_ietf_NPUBBYTES];
    unsigned char wrapped[crypto_secretstream_xchacha20poly1305_KEYBYTES +
                          crypto_aead_xchacha20poly1305_ietf_ABYTES];
};

/* `scope` names the profile, so that a file moved to another one does not open there. */
void vault_key_new(const unsigned char *storage_key, const char *scope, struct vault_key *out);
bool vault_key_of(int fd, const unsigned char *storage_key, const char *scope,
                  struct vault_key *out, struct error *err);
/* Copies the vault `fd`, whose key is `key`, for another storage key and scope. */
bool vault_rewrap(int fd, const struct vault_key *key, const unsigned char *storage_key,
                  const char *scope, int out_fd, struct error *err);
/* Tells one file from every other, by its random header alone. "" if it has none. */
struct digest vault_id(int fd);
json_t *vault_key_to_json(const struct vault_key *key);
bool vault_key_from_json(const json_t *text, struct vault_key *out);

struct vault {
    int fd;
    const char *part;
    int64_t offset;
    crypto_secretstream_xchacha20poly1305_state state;
    bool ended;
    size_t len;
    unsigned char plain[VAULT_CHUNK];
    unsigned char sealed[VAULT_CHUNK + crypto_secretstream_xchacha20poly1305_ABYTES];
};

/* Both borrow `fd` and keep `part`. */
bool vault_create(struct vault *vault, int fd, const struct vault_key *key, const char *part,
                  struct error *err);
bool vault_write(struct vault *vault, struct span data, struct error *err);
bool vault_finish(struct vault *vault, struct error *err);

bool vault_open(struct vault *vault, int fd, const struct vault_key *key, const char *part,
                struct error *err);
/* Gives the next piece, which is empty at the end. A file that was cut off is an error. */
bool vault_read(struct vault *vault, struct span *piece, struct error *err);

/* Whole JSON documents of up to 32 MiB. */
bool vault_write_json(int fd, const struct vault_key *key, const char *part, const json_t *value,
                      struct error *err);
json_t *vault_read_json(int fd, const struct vault_key *key, const char *part, struct error *err);
bool vault_check(int fd, const struct vault_key *key, const char *part, struct error *err);

/* A vault with nothing in it, which cannot be taken for the empty file that a power cut leaves. */
bool vault_write_empty(int fd, const struct vault_key *key, const char *part, struct error *err);
bool vault_is_empty(int fd);
