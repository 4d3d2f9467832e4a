#include "recorder/archive/spool.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/os/file.h"

#include <endian.h>

#define LENGTH_SIZE 4
#define HEAD_SIZE (1 + LENGTH_SIZE)
#define TAG_SIZE crypto_aead_chacha20poly1305_ietf_ABYTES
#define RECORD_LIMIT (512 * MIB)

struct nonce {
    unsigned char bytes[crypto_aead_chacha20poly1305_ietf_NPUBBYTES];
};

static struct nonce nonce_for(int64_t offset) {
    struct nonce nonce = {0};
    memcpy(nonce.bytes, &(uint64_t){htole64((uint64_t)offset)}, sizeof(uint64_t));
    return nonce;
}

static void put_length(char *at, size_t len) {
    memcpy(at, &(uint32_t){htole32((uint32_t)len)}, LENGTH_SIZE);
}

static size_t length_at(const char *at) {
    uint32_t len;
    memcpy(&len, at, LENGTH_SIZE);
    return le32toh(len);
}

bool spool_init(struct spool *spool, int fd, const char *key, struct error *err) {
    size_t len = 0;
    *spool = (struct spool){fd, .size = lseek(fd, 0, SEEK_END)};
    if (!key ||
        sodium_hex2bin(spool->key, sizeof spool->key, key, strlen(key), NULL, &len, NULL) < 0 ||
        len != sizeof spool->key)
        return error_set(err, ERR_INVALID, "the archive's spool has no key");
    return true;
}

bool spool_append(struct spool *spool, enum spool_kind kind, const json_t *fields,
                  struct span payload, struct error *err) {
    AUTO_FREE char *text = json_compact(fields);
    size_t text_len = strlen(text), len = HEAD_SIZE + text_len + payload.len;
    if (len > RECORD_LIMIT)
        return error_set(err, ERR_TOO_LARGE, "a record of the archive is larger than 512 MiB");
    AUTO_FREE char *record = memory_new(LENGTH_SIZE + len + TAG_SIZE);
    char *plain = record + LENGTH_SIZE;
    put_length(record, len);
    plain[0] = (char)kind;
    put_length(plain + 1, text_len);
    char *end = mempcpy(plain + HEAD_SIZE, text, text_len);
    if (payload.len)
        memcpy(end, payload.data, payload.len);
    crypto_aead_chacha20poly1305_ietf_encrypt((unsigned char *)plain, NULL, (unsigned char *)plain,
                                              len, NULL, 0, NULL, nonce_for(spool->size).bytes,
                                              spool->key);
    spool->size += (int64_t)(LENGTH_SIZE + len + TAG_SIZE);
    return file_write_all(spool->fd, (struct span){record, LENGTH_SIZE + len + TAG_SIZE}, err);
}

static bool read_exactly(const struct spool *spool, int64_t offset, char *out, size_t len,
                         struct error *err) {
    return pread(spool->fd, out, len, offset) == (ssize_t)len ||
           error_set(err, ERR_SYSTEM, "cannot read the archive's spool: %m");
}

static bool has_ended(struct error *err) {
    return error_set(err, ERR_NOT_FOUND, "the archive's spool has ended");
}

bool spool_read(const struct spool *spool, int64_t offset, struct spool_record *out,
                struct error *err) {
    char length[LENGTH_SIZE];
    spool_record_clear(out);
    if (spool->size - offset < LENGTH_SIZE)
        return has_ended(err);
    if (!read_exactly(spool, offset, length, LENGTH_SIZE, err))
        return false;
    size_t len = length_at(length);
    int64_t next = offset + (int64_t)(LENGTH_SIZE + len + TAG_SIZE);
    if (len < HEAD_SIZE || len > RECORD_LIMIT || next > spool->size)
        return has_ended(err);
    char *plain = out->memory = memory_new(len + TAG_SIZE);
    if (!read_exactly(spool, offset + LENGTH_SIZE, plain, len + TAG_SIZE, err))
        return false;
    /* A power cut can leave a record of the right length with a hole in it. */
    if (crypto_aead_chacha20poly1305_ietf_decrypt((unsigned char *)plain, NULL, NULL,
                                                  (unsigned char *)plain, len + TAG_SIZE, NULL, 0,
                                                  nonce_for(offset).bytes, spool->key) < 0)
        return has_ended(err);
    size_t text_len = length_at(plain + 1);
    if (text_len > len - HEAD_SIZE)
        return has_ended(err);
    *out = (struct spool_record){(enum spool_kind)plain[0],
                                 json_loadb(plain + HEAD_SIZE, text_len, JSON_ALLOW_NUL, NULL),
                                 {plain + HEAD_SIZE + text_len, len - HEAD_SIZE - text_len},
                                 offset,
                                 next,
                                 plain};
    return true;
}

void spool_record_clear(struct spool_record *record) {
    json_decref(record->fields);
    free(record->memory);
    *record = (struct spool_record){0};
}
