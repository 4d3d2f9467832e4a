#include "orchestrator/tls/fleet_certificate.h"

#include "base/memory.h"
#include "orchestrator/tls/tls_context.h"

#include <openssl/x509v3.h>

/* A wrong clock or a forgotten renewal must not split a fleet. RFC 5280 gives this end date. */
#define NOT_BEFORE "19700101000000Z"
#define NOT_AFTER "99991231235959Z"

static EVP_PKEY *derive_key(const struct mac_key *secret) {
    struct digest mac = mac_sign(secret, "fleet tls key", SPAN(""));
    unsigned char seed[crypto_sign_SEEDBYTES];
    sodium_hex2bin(seed, sizeof seed, mac.hex, 2 * sizeof seed, NULL, NULL, NULL);
    EVP_PKEY *key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, seed, sizeof seed);
    sodium_memzero(seed, sizeof seed);
    sodium_memzero(&mac, sizeof mac);
    return key;
}

static bool add_extension(X509 *certificate, int id, const char *value) {
    X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, NULL, id, value);
    bool ok = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return ok;
}

static bool fill_and_sign(X509 *certificate, EVP_PKEY *key) {
    X509_NAME *name = X509_get_subject_name(certificate);
    return X509_set_version(certificate, X509_VERSION_3) &&
           ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) &&
           X509_NAME_add_entry_by_NID(name, NID_commonName, V_ASN1_UTF8STRING,
                                      (const unsigned char *)FLEET_CERTIFICATE_NAME, -1, -1, 0) &&
           X509_set_issuer_name(certificate, name) &&
           ASN1_TIME_set_string_X509(X509_getm_notBefore(certificate), NOT_BEFORE) &&
           ASN1_TIME_set_string_X509(X509_getm_notAfter(certificate), NOT_AFTER) &&
           X509_set_pubkey(certificate, key) &&
           add_extension(certificate, NID_basic_constraints, "critical,CA:FALSE") &&
           add_extension(certificate, NID_subject_alt_name, "DNS:" FLEET_CERTIFICATE_NAME) &&
           X509_sign(certificate, key, NULL) > 0;
}

static char *take_text(BIO *memory) {
    char *data = NULL;
    long len = BIO_get_mem_data(memory, &data);
    char *text = memory_format("%.*s", (int)len, data);
    (void)BIO_reset(memory);
    return text;
}

static bool write_pem(struct fleet_certificate *self, X509 *certificate, EVP_PKEY *key) {
    BIO *memory = BIO_new(BIO_s_secmem());
    if (memory && PEM_write_bio_X509(memory, certificate))
        self->pem = take_text(memory);
    if (self->pem && PEM_write_bio_PrivateKey(memory, key, NULL, NULL, 0, NULL, NULL))
        self->key_pem = take_text(memory);
    BIO_free(memory);
    return self->key_pem != NULL;
}

struct fleet_certificate *fleet_certificate_new(const struct mac_key *secret, struct error *err) {
    SSL_CTX *context = tls_context_new(TLS1_3_VERSION, err);
    if (!context)
        return NULL;
    struct fleet_certificate *self = memory_new(sizeof *self);
    self->context = context;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    EVP_PKEY *key = derive_key(secret);
    X509 *certificate = X509_new();
    bool ok = key && certificate && fill_and_sign(certificate, key) &&
              write_pem(self, certificate, key) && SSL_CTX_use_certificate(context, certificate) &&
              SSL_CTX_use_PrivateKey(context, key) &&
              X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate);
    X509_free(certificate);
    EVP_PKEY_free(key);
    if (ok)
        return self;
    error_set(err, ERR_SYSTEM,
              "cannot make the fleet's certificate (%s); OpenSSL has to allow Ed25519",
              tls_context_take_reason());
    fleet_certificate_free(self);
    return NULL;
}

void fleet_certificate_free(struct fleet_certificate *certificate) {
    if (!certificate)
        return;
    if (certificate->key_pem)
        sodium_memzero(certificate->key_pem, strlen(certificate->key_pem));
    free(certificate->key_pem);
    free(certificate->pem);
    SSL_CTX_free(certificate->context);
    free(certificate);
}

SSL *fleet_certificate_dial(const struct fleet_certificate *certificate) {
    SSL *ssl = SSL_new(certificate->context);
    if (!ssl || !SSL_set_tlsext_host_name(ssl, FLEET_CERTIFICATE_NAME)) {
        SSL_free(ssl);
        return NULL;
    }
    SSL_set_connect_state(ssl);
    return ssl;
}
