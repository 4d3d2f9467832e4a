#include "profiles/vault.h"

#include "base/memory.h"
#include "base/os/file.h"

#define MAGIC "VITRINE-VAULT"
#define FORMAT 1
#define JSON_LIMIT (32 * MIB)

struct head {
    char magic[sizeof MAGIC - 1];
    unsigned char format;
    unsigned char nonce[sizeof((struct vault_key *)0)->nonce];
    unsigned char wrapped[sizeof((struct vault_key *)0)->wrapped];
    unsigned char stream[crypto_secretstream_xchacha20poly1305_HEADERBYTES];
};

static bool damaged(struct error *err) {
    return error_set(err, ERR_CONFLICT,
                     "the stored file is damaged, or was made with another server.key");
}

static bool read_head(int fd, struct head *head, struct error *err) {
    if (pread(fd, head, sizeof *head, 0) != sizeof *head ||
        memcmp(head->magic, MAGIC, sizeof head->magic) != 0)
        return damaged(err);
    return head->format == FORMAT ||
           error_set(err, ERR_CONFLICT,
                     "the stored file is from a newer Vitrine; upgrade this one");
}

static void wrap(const unsigned char *storage_key, const char *scope, const unsigned char *key,
                 unsigned char *nonce, unsigned char *wrapped) {
    randombytes_buf(nonce, crypto_aead_xchacha20poly1305_ietf_NPUBBYTES);
    crypto_aead_xchacha20poly1305_ietf_encrypt(
        wrapped, NULL, key, crypto_secretstream_xchacha20poly1305_KEYBYTES,
        (const unsigned char *)scope, strlen(scope), NULL, nonce, storage_key);
}

void vault_key_new(const unsigned char *storage_key, const char *scope, struct vault_key *out) {
    randombytes_buf(out->key, sizeof out->key);
    wrap(storage_key, scope, out->key, out->nonce, out->wrapped);
}

static bool pour_out(void *fd, struct span piece, struct error *err) {
    return file_write_all(*(int *)fd, piece, err);
}

bool vault_rewrap(int fd, const struct vault_key *key, const unsigned char *storage_key,
                  const char *scope, int out_fd, struct error *err) {
    struct head head;
    if (!read_head(fd, &head, err))
        return false;
    wrap(storage_key, scope, key->key, head.nonce, head.wrapped);
    lseek(fd, sizeof head, SEEK_SET);
    return file_write_all(out_fd, (struct span){(char *)&head, sizeof head}, err) &&
           file_pour(fd, pour_out, &out_fd, err);
}

bool vault_key_of(int fd, const unsigned char *storage_key, const char *scope,
                  struct vault_key *out, struct error *err) {
    struct head head;
    if (!read_head(fd, &head, err))
        return false;
    memcpy(out->nonce, head.nonce, sizeof out->nonce);
    memcpy(out->wrapped, head.wrapped, sizeof out->wrapped);
    return crypto_aead_xchacha20poly1305_ietf_decrypt(
               out->key, NULL, NULL, out->wrapped, sizeof out->wrapped,
               (const unsigned char *)scope, strlen(scope), out->nonce, storage_key) == 0 ||
           damaged(err);
}

struct digest vault_id(int fd) {
    struct head head;
    struct error ignored;
    return read_head(fd, &head, &ignored) ? crypto_digest((struct span){(char *)&head, sizeof head})
                                          : (struct digest){""};
}

json_t *vault_key_to_json(const struct vault_key *key) {
    return json_base64(key, sizeof *key);
}

bool vault_key_from_json(const json_t *text, struct vault_key *out) {
    return crypto_unbase64_exact(json_span(text), out, sizeof *out);
}

static void reset(struct vault *vault, int fd, const char *part) {
    vault->fd = fd;
    vault->part = part;
    vault->offset = sizeof(struct head);
    vault->len = 0;
    vault->ended = false;
}

bool vault_create(struct vault *vault, int fd, const struct vault_key *key, const char *part,
                  struct error *err) {
    struct head head = {.format = FORMAT};
    reset(vault, fd, part);
    memcpy(head.magic, MAGIC, sizeof head.magic);
    memcpy(head.nonce, key->nonce, sizeof head.nonce);
    memcpy(head.wrapped, key->wrapped, sizeof head.wrapped);
    crypto_secretstream_xchacha20poly1305_init_push(&vault->state, head.stream, key->key);
    return file_write_all(fd, (struct span){(char *)&head, sizeof head}, err);
}

static bool push(struct vault *vault, unsigned char tag, struct error *err) {
    unsigned long long len = 0;
    crypto_secretstream_xchacha20poly1305_push(&vault->state, vault->sealed, &len, vault->plain,
                                               vault->len, (const unsigned char *)vault->part,
                                               strlen(vault->part), tag);
    vault->len = 0;
    return file_write_all(vault->fd, (struct span){(char *)vault->sealed, len}, err);
}

bool vault_write(struct vault *vault, struct span data, struct error *err) {
    while (data.len) {
        size_t n = data.len < VAULT_CHUNK - vault->len ? data.len : VAULT_CHUNK - vault->len;
        memcpy(vault->plain + vault->len, data.data, n);
        vault->len += n;
        data = span_from(data, n);
        if (vault->len == VAULT_CHUNK && !push(vault, 0, err))
            return false;
    }
    return true;
}

bool vault_finish(struct vault *vault, struct error *err) {
    return push(vault, crypto_secretstream_xchacha20poly1305_TAG_FINAL, err);
}

bool vault_open(struct vault *vault, int fd, const struct vault_key *key, const char *part,
                struct error *err) {
    struct head head;
    reset(vault, fd, part);
    if (!read_head(fd, &head, err))
        return false;
    if (crypto_secretstream_xchacha20poly1305_init_pull(&vault->state, head.stream, key->key) != 0)
        return damaged(err);
    return true;
}

bool vault_read(struct vault *vault, struct span *piece, struct error *err) {
    *piece = (struct span){(char *)vault->plain, 0};
    if (vault->ended)
        return true;
    ssize_t n = pread(vault->fd, vault->sealed, sizeof vault->sealed, vault->offset);
    unsigned long long len = 0;
    unsigned char tag = 0;
    if (n < 0 || crypto_secretstream_xchacha20poly1305_pull(
                     &vault->state, vault->plain, &len, &tag, vault->sealed, (size_t)n,
                     (const unsigned char *)vault->part, strlen(vault->part)) != 0)
        return damaged(err);
    vault->offset += n;
    vault->ended = tag == crypto_secretstream_xchacha20poly1305_TAG_FINAL;
    piece->len = len;
    return true;
}

bool vault_write_json(int fd, const struct vault_key *key, const char *part, const json_t *value,
                      struct error *err) {
    AUTO_FREE struct vault *vault = memory_new(sizeof *vault);
    AUTO_FREE char *text = json_compact(value);
    if (strlen(text) > JSON_LIMIT)
        return error_set(err, ERR_TOO_LARGE, "the cookies and imported storage are over 32 MiB");
    return vault_create(vault, fd, key, part, err) && vault_write(vault, span_of(text), err) &&
           vault_finish(vault, err);
}

bool vault_write_empty(int fd, const struct vault_key *key, const char *part, struct error *err) {
    AUTO_FREE struct vault *vault = memory_new(sizeof *vault);
    return vault_create(vault, fd, key, part, err) && vault_finish(vault, err);
}

bool vault_is_empty(int fd) {
    return lseek(fd, 0, SEEK_END) ==
           sizeof(struct head) + crypto_secretstream_xchacha20poly1305_ABYTES;
}

static bool read_all(int fd, const struct vault_key *key, const char *part, struct bytes *out,
                     struct error *err) {
    AUTO_FREE struct vault *vault = memory_new(sizeof *vault);
    bool ok = vault_open(vault, fd, key, part, err);
    for (struct span piece; ok && !vault->ended;)
        ok = vault_read(vault, &piece, err) && (!out || bytes_add(out, piece, err));
    return ok;
}

json_t *vault_read_json(int fd, const struct vault_key *key, const char *part, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = JSON_LIMIT};
    return read_all(fd, key, part, &text, err) ? json_read_document(bytes_span(&text), err) : NULL;
}

bool vault_check(int fd, const struct vault_key *key, const char *part, struct error *err) {
    return read_all(fd, key, part, NULL, err);
}
