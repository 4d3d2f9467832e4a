#include "orchestrator/s3/s3_body.h"

#include "base/memory.h"

#include <nettle/md5.h>

#define PIECE ((int64_t)64 << 10)

struct hashes {
    struct sha256_ctx sha256;
    struct md5_ctx md5;
};

static struct hashes hashes_new(void) {
    struct hashes hashes;
    sha256_init(&hashes.sha256);
    md5_init(&hashes.md5);
    return hashes;
}

static void hashes_add(struct hashes *hashes, struct span piece) {
    crypto_digest_add(&hashes->sha256, piece);
    md5_update(&hashes->md5, piece.len, (const uint8_t *)piece.data);
}

static void hashes_finish(struct hashes *hashes, struct s3_body *body) {
    uint8_t raw[MD5_DIGEST_SIZE];
    md5_digest(&hashes->md5, sizeof raw, raw);
    sodium_bin2base64(body->md5, sizeof body->md5, raw, sizeof raw, sodium_base64_VARIANT_ORIGINAL);
    body->sha256 = crypto_digest_finish(&hashes->sha256);
}

struct s3_body s3_body_of(struct span content) {
    struct s3_body body = {
        .memory = content.data ? content : SPAN(""), .fd = -1, .size = (int64_t)content.len};
    struct hashes hashes = hashes_new();
    hashes_add(&hashes, body.memory);
    hashes_finish(&hashes, &body);
    return body;
}

bool s3_body_of_file(struct s3_body *body, int fd, int64_t offset, int64_t size,
                     struct sha256_ctx *whole, struct error *err) {
    *body = (struct s3_body){.fd = fd, .offset = offset, .size = size};
    struct hashes hashes = hashes_new();
    char piece[PIECE];
    for (int64_t done = 0; done < size;) {
        int64_t left = size - done;
        ssize_t n = pread(fd, piece, (size_t)(left < PIECE ? left : PIECE), offset + done);
        if (n < 0)
            return error_set(err, ERR_SYSTEM, "cannot read a file for the bucket: %m");
        if (n == 0)
            return error_set(err, ERR_SYSTEM, "a file shrank on its way to the bucket");
        hashes_add(&hashes, (struct span){piece, (size_t)n});
        crypto_digest_add(whole, (struct span){piece, (size_t)n});
        done += n;
    }
    hashes_finish(&hashes, body);
    return true;
}
