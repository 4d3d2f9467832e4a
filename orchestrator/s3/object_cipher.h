/* Encrypts an object for one place in the bucket, so that it opens nowhere else. No I/O; for any
 * thread. docs/fleet-bucket.md gives the format, which is the STREAM construction of age: a header
 * with a random salt, and ChaCha20-Poly1305 chunks whose nonces number them and mark the last. */
#pragma once
#include "base/mac.h"

#include <stdint.h>

#define OBJECT_CIPHER_HEADER ((size_t)40)
#define OBJECT_CIPHER_CHUNK ((size_t)64 << 10) /* the last chunk is shorter, and may be empty */
#define OBJECT_CIPHER_TAG ((size_t)crypto_aead_chacha20poly1305_ietf_ABYTES)

struct object_cipher {
    unsigned char key[crypto_aead_chacha20poly1305_ietf_KEYBYTES];
    uint64_t chunks;
};

int64_t object_cipher_size(int64_t plain_bytes);

/* Both append to `out`. A chunk of under OBJECT_CIPHER_CHUNK bytes ends the object. */
bool object_cipher_begin(struct object_cipher *cipher, const struct mac_key *secret,
                         const char *place, struct bytes *out, struct error *err);
bool object_cipher_add(struct object_cipher *cipher, struct span chunk, struct bytes *out,
                       struct error *err);

/* Takes an object in pieces of any size. Set the first four fields, and zero the rest. */
struct object_reader {
    const struct mac_key *secret;
    const char *place;
    bool (*sink)(void *user, struct span plain, struct error *err);
    void *user;

    struct object_cipher cipher;
    bool has_header;
    size_t len;
    unsigned char held[OBJECT_CIPHER_CHUNK + OBJECT_CIPHER_TAG];
};

/* Both fail with ERR_INVALID if the object was changed, cut or moved. The sink gets only chunks
 * that are authentic, but the object is known to be whole only after the second. */
bool object_reader_add(struct object_reader *reader, struct span piece, struct error *err);
bool object_reader_finish(struct object_reader *reader, struct error *err);

/* Whole objects in memory. Both append to `out`. */
bool object_encrypt(const struct mac_key *secret, const char *place, struct span plain,
                    struct bytes *out, struct error *err);
bool object_decrypt(const struct mac_key *secret, const char *place, struct span object,
                    struct bytes *out, struct error *err);
