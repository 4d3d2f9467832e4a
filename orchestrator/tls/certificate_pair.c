#include "orchestrator/tls/certificate_pair.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/tls/tls_context.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <sodium.h>

static void drop_bio(BIO **bio) {
    BIO_free(*bio);
}
#define AUTO_BIO __attribute__((cleanup(drop_bio)))

static void wipe(struct bytes *text) {
    if (text->data)
        sodium_memzero(text->data, text->len);
    bytes_clear(text);
}

/* OpenSSL passes over a block that is indented, as one copied from YAML is, or that follows a byte
 * order mark. A file that is no text is read as an empty one. */
static BIO *open_text(struct span content) {
    __attribute__((cleanup(wipe))) struct bytes text = {.limit = 2 * content.len};
    struct error no_text;
    BIO *bio = BIO_new(BIO_s_secmem());
    if (!bio || !text_decode_file(content, &text, &no_text))
        return bio;
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] == '\r')
            text.data[i] = '\n';
    for (struct span rest = bytes_span(&text); rest.len;) {
        struct span line = span_trim(span_cut(&rest, '\n'));
        if (line.len && BIO_write(bio, line.data, (int)line.len) > 0)
            BIO_write(bio, "\n", 1);
    }
    BIO_set_mem_eof_return(bio, 0);
    return bio;
}

static int refuse_password(char *out, int size, int writes, void *was_asked) {
    (void)out;
    (void)size;
    (void)writes;
    *(bool *)was_asked = true;
    return -1;
}

static bool read_chain(SSL_CTX *context, struct pem_file file, struct error *err) {
    AUTO_BIO BIO *text = open_text(file.content);
    bool was_asked = false;
    size_t count = 0;
    for (X509 *next; text && (next = PEM_read_bio_X509(text, NULL, refuse_password, &was_asked));) {
        bool ok = count++ ? SSL_CTX_add1_chain_cert(context, next)
                          : SSL_CTX_use_certificate(context, next);
        X509_free(next);
        if (!ok)
            return error_set(err, ERR_INVALID,
                             "certificate %zu in %.300s cannot be used (%s); get one with SHA-256, "
                             "and an ECDSA key or an RSA key of at least 2048 bits",
                             count, file.name, tls_context_take_reason());
    }
    if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
        return error_set(err, ERR_INVALID,
                         "%.300s is cut off or damaged at certificate %zu; copy the file again, "
                         "and keep each BEGIN and END on a line of its own",
                         file.name, count + 1);
    ERR_clear_error();
    return count ||
           error_set(err, ERR_INVALID,
                     "%.300s has no line \"-----BEGIN CERTIFICATE-----\"; set tls.certificate to a "
                     "PEM file, such as certbot's fullchain.pem. Convert DER with `openssl x509 "
                     "-inform der`, and PFX with `openssl pkcs12 -noenc`",
                     file.name);
}

static bool read_key(SSL_CTX *context, struct pem_file file, const char *chain_name,
                     struct error *err) {
    AUTO_BIO BIO *text = open_text(file.content);
    bool was_asked = false;
    EVP_PKEY *key = text ? PEM_read_bio_PrivateKey(text, NULL, refuse_password, &was_asked) : NULL;
    if (!key && was_asked)
        return error_set(err, ERR_INVALID,
                         "the key in %.300s has a password; remove it with `openssl pkey -in OLD "
                         "-out NEW`",
                         file.name);
    if (!key)
        return error_set(err, ERR_INVALID,
                         "%.300s has no whole private key in PEM form; set tls.key to such a file, "
                         "as certbot's privkey.pem is. Convert DER with `openssl pkey -inform der`",
                         file.name);
    bool ok = X509_check_private_key(SSL_CTX_get0_certificate(context), key) &&
              SSL_CTX_use_PrivateKey(context, key);
    EVP_PKEY_free(key);
    return ok || error_set(err, ERR_INVALID,
                           "the key in %.200s is not that of the first certificate in %.200s; use "
                           "the files that were issued together, and put the server's own "
                           "certificate before those of its authorities",
                           file.name, chain_name);
}

static void find_host(const X509 *certificate, char *host, size_t size) {
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    for (int i = 0; !*host && i < sk_GENERAL_NAME_num(names); i++) {
        int type;
        const void *value = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names, i), &type);
        if (type != GEN_DNS && type != GEN_IPADD)
            continue;
        struct span name = {(const char *)ASN1_STRING_get0_data(value),
                            (size_t)ASN1_STRING_length(value)};
        if (type == GEN_IPADD && name.len == sizeof(struct in_addr))
            inet_ntop(AF_INET, name.data, host, (socklen_t)size);
        else if (type == GEN_DNS && span_copy(name, host, size) && !text_is_name(host))
            *host = '\0';
    }
    GENERAL_NAMES_free(names);
}

static bool describe(struct certificate_pair *pair, const char *name, time_t now,
                     struct error *err) {
    const X509 *certificate = SSL_CTX_get0_certificate(pair->context);
    struct tm end;
    if (!ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &end))
        return error_set(err, ERR_INVALID,
                         "the certificate in %.300s has no valid end date; get a new one", name);
    strftime(pair->end_date, sizeof pair->end_date, "%Y-%m-%d %H:%M UTC", &end);
    pair->ends_at = timegm(&end);
    find_host(certificate, pair->host, sizeof pair->host);
    return now <= pair->ends_at ||
           error_set(err, ERR_INVALID,
                     "the certificate in %.300s expired at %s; renew it, or correct this machine's "
                     "clock",
                     name, pair->end_date);
}

bool certificate_pair_read(struct pem_file chain, struct pem_file key, time_t now,
                           struct certificate_pair *out, struct error *err) {
    ERR_clear_error();
    struct certificate_pair pair = {.context = tls_context_new(TLS1_2_VERSION, err)};
    bool ok = pair.context && read_chain(pair.context, chain, err) &&
              read_key(pair.context, key, chain.name, err) && describe(&pair, chain.name, now, err);
    ERR_clear_error();
    if (ok)
        *out = pair;
    else
        SSL_CTX_free(pair.context);
    return ok;
}
