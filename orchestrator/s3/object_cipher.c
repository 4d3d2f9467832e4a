#include "orchestrator/s3/object_cipher.h"

#include "base/memory.h"

#include <endian.h>

#define MAGIC "VITRINE1"

struct nonce {
    unsigned char bytes[crypto_aead_chacha20poly1305_ietf_NPUBBYTES];
};

int64_t object_cipher_size(int64_t plain_bytes) {
    int64_t chunks = plain_bytes / (int64_t)OBJECT_CIPHER_CHUNK + 1;
    return (int64_t)OBJECT_CIPHER_HEADER + plain_bytes + chunks * (int64_t)OBJECT_CIPHER_TAG;
}

/* The key depends on the whole header, so a header that was changed needs no check of its own. No
 * MAC that Vitrine stores or shows has a purpose that begins like this one. */
static void derive_key(struct object_cipher *cipher, const struct mac_key *secret,
                       const char *place, const void *header) {
    AUTO_FREE char *purpose = memory_format("encrypt %s", place);
    struct digest key = mac_sign(secret, purpose, (struct span){header, OBJECT_CIPHER_HEADER});
    sodium_hex2bin(cipher->key, sizeof cipher->key, key.hex, strlen(key.hex), NULL, NULL, NULL);
    cipher->chunks = 0;
}

static struct nonce next_nonce(struct object_cipher *cipher, size_t plain_bytes) {
    struct nonce nonce = {0};
    uint64_t number = htobe64(cipher->chunks++);
    memcpy(nonce.bytes + sizeof nonce.bytes - 1 - sizeof number, &number, sizeof number);
    nonce.bytes[sizeof nonce.bytes - 1] = plain_bytes < OBJECT_CIPHER_CHUNK;
    return nonce;
}

bool object_cipher_begin(struct object_cipher *cipher, const struct mac_key *secret,
                         const char *place, struct bytes *out, struct error *err) {
    char header[OBJECT_CIPHER_HEADER] = MAGIC;
    randombytes_buf(header + strlen(MAGIC), sizeof header - strlen(MAGIC));
    derive_key(cipher, secret, place, header);
    return bytes_append(out, header, sizeof header, err);
}

bool object_cipher_add(struct object_cipher *cipher, struct span chunk, struct bytes *out,
                       struct error *err) {
    unsigned char tag[OBJECT_CIPHER_TAG];
    if (!bytes_add(out, chunk, err))
        return false;
    unsigned char *text = (unsigned char *)out->data + out->len - chunk.len;
    crypto_aead_chacha20poly1305_ietf_encrypt_detached(text, tag, NULL, text, chunk.len, NULL, 0,
                                                       NULL, next_nonce(cipher, chunk.len).bytes,
                                                       cipher->key);
    return bytes_append(out, tag, sizeof tag, err);
}

static bool damaged(const struct object_reader *reader, struct error *err) {
    return error_set(err, ERR_INVALID,
                     "%s in the bucket is not what was stored there; restore the object",
                     reader->place);
}

static bool open_chunk(struct object_reader *reader, struct error *err) {
    if (!reader->has_header || reader->len < OBJECT_CIPHER_TAG)
        return damaged(reader, err);
    size_t len = reader->len - OBJECT_CIPHER_TAG;
    reader->len = 0;
    if (crypto_aead_chacha20poly1305_ietf_decrypt_detached(
            reader->held, NULL, reader->held, len, reader->held + len, NULL, 0,
            next_nonce(&reader->cipher, len).bytes, reader->cipher.key) != 0)
        return damaged(reader, err);
    return reader->sink(reader->user, (struct span){(char *)reader->held, len}, err);
}

bool object_reader_add(struct object_reader *reader, struct span piece, struct error *err) {
    while (piece.len) {
        size_t room =
            (reader->has_header ? sizeof reader->held : OBJECT_CIPHER_HEADER) - reader->len;
        size_t n = piece.len < room ? piece.len : room;
        memcpy(reader->held + reader->len, piece.data, n);
        reader->len += n;
        piece = span_from(piece, n);
        if (n < room)
            break;
        if (!reader->has_header) {
            derive_key(&reader->cipher, reader->secret, reader->place, reader->held);
            reader->has_header = true;
            reader->len = 0;
        } else if (!open_chunk(reader, err)) {
            return false;
        }
    }
    return true;
}

bool object_reader_finish(struct object_reader *reader, struct error *err) {
    return open_chunk(reader, err);
}

bool object_encrypt(const struct mac_key *secret, const char *place, struct span plain,
                    struct bytes *out, struct error *err) {
    struct object_cipher cipher;
    if (!object_cipher_begin(&cipher, secret, place, out, err))
        return false;
    for (; plain.len >= OBJECT_CIPHER_CHUNK; plain = span_from(plain, OBJECT_CIPHER_CHUNK))
        if (!object_cipher_add(&cipher, (struct span){plain.data, OBJECT_CIPHER_CHUNK}, out, err))
            return false;
    return object_cipher_add(&cipher, plain, out, err);
}

static bool collect(void *out, struct span plain, struct error *err) {
    return bytes_add(out, plain, err);
}

bool object_decrypt(const struct mac_key *secret, const char *place, struct span object,
                    struct bytes *out, struct error *err) {
    struct object_reader reader = {.secret = secret, .place = place, .sink = collect, .user = out};
    return object_reader_add(&reader, object, err) && object_reader_finish(&reader, err);
}
