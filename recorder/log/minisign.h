/* Ed25519 signatures in minisign's formats, so that stock tools can check them. No I/O. */
#pragma once
#include "base/crypto.h"

struct minisign_public {
    unsigned char id[8], key[crypto_sign_PUBLICKEYBYTES];
};

struct minisign_secret {
    struct minisign_public public;
    unsigned char key[crypto_sign_SECRETKEYBYTES];
};

struct minisign_id {
    char text[17]; /* as minisign prints it */
};

void minisign_from_seed(const unsigned char seed[crypto_sign_SEEDBYTES],
                        struct minisign_secret *out);
struct minisign_id minisign_id(const struct minisign_public *public);

char *minisign_public_write(const struct minisign_public *public); /* the caller frees it */
/* Takes a public key file, or its second line alone. */
bool minisign_public_read(struct span file, struct minisign_public *out, struct error *err);

/* The signature file; the caller frees it. `comment` is signed too, and holds no newline. */
char *minisign_sign(const struct minisign_secret *secret, struct span content, const char *comment);

/* Finds the signer among the trusted keys, and returns it. Any other key fails. */
const struct minisign_public *minisign_verify(struct span signature_file, struct span content,
                                              const struct minisign_public *trusted, size_t count,
                                              struct error *err);
