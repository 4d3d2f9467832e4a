#include "orchestrator/s3/object_cipher.h"
#include "tests/support/unit.h"

#define SEALED_CHUNK (OBJECT_CIPHER_CHUNK + OBJECT_CIPHER_TAG)

static const struct mac_key secret = {{1}};
static const char zeros[2 * OBJECT_CIPHER_CHUNK + 1];

static struct bytes encrypted(size_t len) {
    struct bytes object = {.limit = MIB};
    struct error err;
    cr_assert(object_encrypt(&secret, "here", (struct span){zeros, len}, &object, &err));
    return object;
}

static bool opens(const struct mac_key *key, const char *place, struct span object) {
    AUTO_BYTES struct bytes plain = {.limit = MIB};
    struct error err;
    return object_decrypt(key, place, object, &plain, &err);
}

Test(object_cipher, every_size_comes_back_and_is_as_long_as_foretold) {
    const size_t sizes[] = {0, 1, OBJECT_CIPHER_CHUNK - 1, OBJECT_CIPHER_CHUNK, sizeof zeros};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        AUTO_BYTES struct bytes object = encrypted(sizes[i]);
        AUTO_BYTES struct bytes plain = {.limit = MIB};
        struct error err;
        cr_assert_eq((int64_t)object.len, object_cipher_size((int64_t)sizes[i]));
        cr_assert(object_decrypt(&secret, "here", bytes_span(&object), &plain, &err));
        cr_assert_eq(plain.len, sizes[i]);
        cr_assert_eq(memcmp(bytes_span(&plain).data, zeros, plain.len), 0);
    }
}

Test(object_cipher, an_object_opens_only_in_its_place_and_with_its_secret) {
    AUTO_BYTES struct bytes object = encrypted(10);
    cr_assert(opens(&secret, "here", bytes_span(&object)));
    cr_assert_not(opens(&secret, "there", bytes_span(&object)));
    cr_assert_not(opens(&(struct mac_key){{2}}, "here", bytes_span(&object)));
}

Test(object_cipher, the_same_bytes_never_look_the_same) {
    AUTO_BYTES struct bytes one = encrypted(sizeof zeros);
    AUTO_BYTES struct bytes other = encrypted(sizeof zeros);
    const char *first = one.data + OBJECT_CIPHER_HEADER;
    cr_assert_neq(memcmp(first, other.data + OBJECT_CIPHER_HEADER, 64), 0);
    cr_assert_neq(memcmp(first, first + SEALED_CHUNK, 64), 0);
}

Test(object_cipher, a_cut_is_noticed_also_between_chunks) {
    AUTO_BYTES struct bytes object = encrypted(2 * OBJECT_CIPHER_CHUNK);
    const size_t cuts[] = {0, OBJECT_CIPHER_HEADER, OBJECT_CIPHER_HEADER + SEALED_CHUNK,
                           object.len - OBJECT_CIPHER_TAG, object.len - 1};
    for (size_t i = 0; i < COUNT(cuts); i++)
        cr_assert_not(opens(&secret, "here", (struct span){object.data, cuts[i]}));
}

Test(object_cipher, a_chunk_cannot_take_the_place_of_another) {
    AUTO_BYTES struct bytes object = encrypted(sizeof zeros);
    char *first = object.data + OBJECT_CIPHER_HEADER;
    memcpy(first, first + SEALED_CHUNK, SEALED_CHUNK);
    cr_assert_not(opens(&secret, "here", bytes_span(&object)));
}

Test(object_cipher, every_byte_counts) {
    AUTO_BYTES struct bytes object = encrypted(10);
    for (size_t i = 0; i < object.len; i++) {
        object.data[i] ^= 1;
        cr_assert_not(opens(&secret, "here", bytes_span(&object)));
        object.data[i] ^= 1;
    }
}
