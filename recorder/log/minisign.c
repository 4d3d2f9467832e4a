#include "recorder/log/minisign.h"

#include "base/memory.h"
#include "base/text.h"

#define UNTRUSTED "untrusted comment: "
#define TRUSTED "trusted comment: "
#define SIGNATURE_COMMENT UNTRUSTED "signature from a Vitrine server"

struct public_record {
    char algorithm[2];
    struct minisign_public public;
};

struct signature_record {
    char algorithm[2];
    unsigned char id[8], signature[crypto_sign_BYTES];
};

void minisign_from_seed(const unsigned char seed[crypto_sign_SEEDBYTES],
                        struct minisign_secret *out) {
    unsigned char hash[crypto_generichash_BYTES];
    crypto_sign_seed_keypair(out->public.key, out->key, seed);
    crypto_generichash(hash, sizeof hash, out->public.key, sizeof out->public.key, NULL, 0);
    memcpy(out->public.id, hash, sizeof out->public.id);
}

static struct minisign_id format_id(const unsigned char id[8]) {
    struct minisign_id out;
    for (size_t i = 0; i < 8; i++)
        snprintf(out.text + 2 * i, 3, "%02X", id[7 - i]);
    return out;
}

struct minisign_id minisign_id(const struct minisign_public *public) {
    return format_id(public->id);
}

char *minisign_public_write(const struct minisign_public *public) {
    struct public_record record = {{'E', 'd'}, *public};
    AUTO_FREE char *text = crypto_base64(&record, sizeof record);
    return memory_format(UNTRUSTED "minisign public key %s\n%s\n", minisign_id(public).text, text);
}

bool minisign_public_read(struct span file, struct minisign_public *out, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = 4 * KIB};
    struct public_record record;
    bool readable = text_decode_file(file, &text, err);
    for (struct span rest = bytes_span(&text); readable && rest.len;) {
        if (crypto_unbase64_exact(span_trim(span_cut(&rest, '\n')), &record, sizeof record) &&
            memcmp(record.algorithm, "Ed", 2) == 0) {
            *out = record.public;
            return true;
        }
    }
    return error_set(err, ERR_INVALID,
                     "not a minisign public key; use signing.pub from the server's data folder");
}

static void prehash(struct span content, unsigned char out[crypto_generichash_BYTES_MAX]) {
    crypto_generichash(out, crypto_generichash_BYTES_MAX, (const unsigned char *)content.data,
                       content.len, NULL, 0);
}

/* What the second signature covers: the first, and the trusted comment. The caller frees it. */
static unsigned char *with_comment(const struct signature_record *record, struct span comment) {
    unsigned char *joined = memory_new(crypto_sign_BYTES + comment.len);
    memcpy(joined, record->signature, crypto_sign_BYTES);
    memcpy(joined + crypto_sign_BYTES, comment.data, comment.len);
    return joined;
}

char *minisign_sign(const struct minisign_secret *secret, struct span content,
                    const char *comment) {
    unsigned char hash[crypto_generichash_BYTES_MAX], second[crypto_sign_BYTES];
    struct signature_record record = {.algorithm = {'E', 'D'}};
    memcpy(record.id, secret->public.id, sizeof record.id);
    prehash(content, hash);
    crypto_sign_detached(record.signature, NULL, hash, sizeof hash, secret->key);
    AUTO_FREE unsigned char *joined = with_comment(&record, span_of(comment));
    crypto_sign_detached(second, NULL, joined, crypto_sign_BYTES + strlen(comment), secret->key);
    AUTO_FREE char *first_text = crypto_base64(&record, sizeof record);
    AUTO_FREE char *second_text = crypto_base64(second, sizeof second);
    return memory_format(SIGNATURE_COMMENT "\n%s\n" TRUSTED "%s\n%s\n", first_text, comment,
                         second_text);
}

const struct minisign_public *minisign_verify(struct span signature_file, struct span content,
                                              const struct minisign_public *trusted, size_t count,
                                              struct error *err) {
    struct span lines[4];
    for (size_t i = 0; i < COUNT(lines); i++)
        lines[i] = span_cut(&signature_file, '\n');
    struct signature_record record;
    unsigned char hash[crypto_generichash_BYTES_MAX], second[crypto_sign_BYTES];
    bool has_comments = span_starts(lines[0], UNTRUSTED) && span_starts(lines[2], TRUSTED);
    bool has_signatures = crypto_unbase64_exact(lines[1], &record, sizeof record) &&
                          crypto_unbase64_exact(lines[3], second, sizeof second);
    if (!has_comments || !has_signatures || signature_file.len ||
        memcmp(record.algorithm, "ED", 2) != 0) {
        error_set(err, ERR_INVALID, "the signature file was changed or is damaged");
        return NULL;
    }
    while (count && memcmp(trusted->id, record.id, sizeof record.id) != 0) {
        trusted++;
        count--;
    }
    if (!count) {
        error_set(err, ERR_DENIED,
                  "signed by the key %s, which is not trusted; get signing.pub from the server's "
                  "operator, and pass it with --key",
                  format_id(record.id).text);
        return NULL;
    }
    struct span comment = span_from(lines[2], strlen(TRUSTED));
    AUTO_FREE unsigned char *joined = with_comment(&record, comment);
    prehash(content, hash);
    if (crypto_sign_verify_detached(record.signature, hash, sizeof hash, trusted->key) == 0 &&
        crypto_sign_verify_detached(second, joined, crypto_sign_BYTES + comment.len,
                                    trusted->key) == 0)
        return trusted;
    error_set(err, ERR_INVALID,
              "the signature does not match: it, or the signed file, was changed");
    return NULL;
}
