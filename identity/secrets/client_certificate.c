#include "identity/secrets/client_certificate.h"

#include "base/crypto.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>

bool client_certificate_is_meant(struct span text) {
    return span_contains(text, "-----BEGIN CERTIFICATE-----") &&
           span_contains(text, "PRIVATE KEY-----");
}

static json_t *common_name(const X509_NAME *name) {
    int at = X509_NAME_get_index_by_NID(name, NID_commonName, -1);
    unsigned char *text = NULL;
    if (at < 0 ||
        ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, at))) < 0)
        return NULL;
    json_t *value = json_clean((const char *)text);
    OPENSSL_free(text);
    return value;
}

static json_t *describe(EVP_PKEY *key, X509 *own, STACK_OF(X509) * chain) {
    PKCS12 *file = PKCS12_create("", NULL, key, own, chain, NID_pbe_WithSHA1And3_Key_TripleDES_CBC,
                                 -1, 1, 1, 0);
    unsigned char *bytes = NULL;
    int len = file ? i2d_PKCS12(file, &bytes) : 0;
    json_t *packed =
        len <= 0 ? NULL
                 : json_pack("{so* so* so}", "subject", common_name(X509_get_subject_name(own)),
                             "issuer", common_name(X509_get_issuer_name(own)), "pkcs12",
                             json_base64(bytes, (size_t)len));
    OPENSSL_free(bytes);
    PKCS12_free(file);
    return packed;
}

/* Files list the key, its certificate and the authorities in any order. */
static json_t *pack_with(EVP_PKEY *key, BIO *text, struct error *err) {
    STACK_OF(X509) *chain = sk_X509_new_null();
    X509 *own = NULL;
    for (X509 *each; (each = PEM_read_bio_X509(text, NULL, NULL, ""));) {
        if (!own && X509_check_private_key(each, key) == 1)
            own = each;
        else
            sk_X509_push(chain, each);
    }
    json_t *packed = own ? describe(key, own, chain) : NULL;
    if (!packed)
        error_set(
            err, ERR_INVALID,
            "it has no whole certificate that belongs to its private key; put both into one file");
    X509_free(own);
    sk_X509_pop_free(chain, X509_free);
    return packed;
}

json_t *client_certificate_pack(struct span pem, struct error *err) {
    BIO *text = BIO_new_mem_buf(pem.data, (int)pem.len);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(text, NULL, NULL, "");
    json_t *packed = key && BIO_reset(text) == 1 ? pack_with(key, text, err) : NULL;
    if (!key && span_contains(pem, "ENCRYPTED"))
        error_set(err, ERR_INVALID,
                  "its private key has a password; remove that with: openssl pkey -in FILE");
    else if (!key)
        error_set(err, ERR_INVALID,
                  "it must hold a certificate and its whole private key, both in PEM");
    EVP_PKEY_free(key);
    BIO_free(text);
    ERR_clear_error();
    return packed;
}
