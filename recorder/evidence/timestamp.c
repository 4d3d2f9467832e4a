#include "recorder/evidence/timestamp.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "base/memory.h"

#include <openssl/err.h>
#include <openssl/ts.h>

struct authorities {
    X509_STORE *store;
};

struct authorities *authorities_read(const char *path, struct error *err) {
    if (access(path, R_OK) < 0) {
        error_set(err, ERR_NOT_FOUND, "cannot read %s: %m", path);
        return NULL;
    }
    struct authorities *authorities = memory_new(sizeof *authorities);
    authorities->store = X509_STORE_new();
    X509_LOOKUP *file = X509_STORE_add_lookup(authorities->store, X509_LOOKUP_file());
    /* Whoever is in the file is trusted, even if it is no root. */
    X509_STORE_set_flags(authorities->store, X509_V_FLAG_PARTIAL_CHAIN);
    if (X509_LOOKUP_load_file(file, path, X509_FILETYPE_PEM) == 1 ||
        X509_LOOKUP_load_file(file, path, X509_FILETYPE_ASN1) == 1)
        return authorities;
    error_set(err, ERR_INVALID,
              "%s holds no certificate; get the timestamp authority's root certificate, in PEM or "
              "DER",
              path);
    authorities_free(authorities);
    return NULL;
}

void authorities_free(struct authorities *authorities) {
    if (authorities)
        X509_STORE_free(authorities->store);
    free(authorities);
}

static bool is_for(TS_TST_INFO *info, struct span content) {
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const unsigned char *)content.data, content.len);
    TS_MSG_IMPRINT *imprint = TS_TST_INFO_get_msg_imprint(info);
    const ASN1_OCTET_STRING *given = TS_MSG_IMPRINT_get_msg(imprint);
    return OBJ_obj2nid(TS_MSG_IMPRINT_get_algo(imprint)->algorithm) == NID_sha256 &&
           ASN1_STRING_length(given) == sizeof hash &&
           memcmp(ASN1_STRING_get0_data(given), hash, sizeof hash) == 0;
}

/* Checks the certificates as of the timestamp's own time, since evidence outlives certificates. */
static json_t *name_signer(TS_RESP *response, X509_STORE *store, time_t time, struct error *err) {
    X509 *signer = NULL;
    X509_VERIFY_PARAM_set_time(X509_STORE_get0_param(store), time);
    ERR_clear_error();
    if (TS_RESP_verify_signature(TS_RESP_get_token(response), NULL, store, &signer) != 1) {
        const char *detail = "";
        const char *reason = ERR_reason_error_string(ERR_peek_last_error_data(&detail, NULL));
        error_set(err, ERR_INVALID,
                  "is not signed by an authority in the file of --tsa-ca (%s%s%s)",
                  reason ?: "no reason is given", *detail ? ": " : "", detail);
        return NULL;
    }
    BIO *text = BIO_new(BIO_s_mem());
    char *data = NULL;
    X509_NAME_print_ex(text, X509_get_subject_name(signer), 0,
                       XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB);
    size_t len = (size_t)BIO_get_mem_data(text, &data);
    json_t *name = json_clean_span((struct span){data ?: "", len}, KIB);
    BIO_free(text);
    X509_free(signer);
    return name;
}

static json_t *check_response(TS_RESP *response, struct span content, struct authorities *trusted,
                              struct error *err) {
    TS_TST_INFO *info = response ? TS_RESP_get_tst_info(response) : NULL; /* only if granted */
    struct tm parts = {0};
    if (!info || ASN1_TIME_to_tm(TS_TST_INFO_get_time(info), &parts) != 1) {
        error_set(err, ERR_INVALID, "is not an RFC 3161 timestamp");
        return NULL;
    }
    if (!is_for(info, content)) {
        error_set(err, ERR_INVALID, "is the timestamp of something else than this session");
        return NULL;
    }
    time_t time = timegm(&parts);
    json_t *signer = trusted ? name_signer(response, trusted->store, time, err) : json_null();
    return signer ? json_pack("{ss so}", "time", clock_format((int64_t)time * 1000).text,
                              "authority", signer)
                  : NULL;
}

json_t *timestamp_check(struct span answer, struct span content, struct authorities *trusted,
                        struct error *err) {
    const unsigned char *der = (const unsigned char *)answer.data;
    TS_RESP *response = d2i_TS_RESP(NULL, &der, (long)answer.len);
    json_t *result = check_response(response, content, trusted, err);
    TS_RESP_free(response);
    return result;
}
