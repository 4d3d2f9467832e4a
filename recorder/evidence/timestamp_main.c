/* vitrine-timestamp UID: gets an RFC 3161 timestamp for a bag's payload manifest, and lists it in
 * the tag manifest, so that the signature covers it. Standard input is the authority's URL, and
 * descriptor 3 the bag. It prints why, if it fails. Only the authority learns anything, and only a
 * hash.
 *
 * vitrine-timestamp UID SHA256: gets one for that hash, after the seal, and prints it in base64. */
#include "base/crypto.h"
#include "base/memory.h"
#include "base/os/confine.h"
#include "base/os/file.h"
#include "base/os/http_call.h"
#include "base/os/process.h"
#include "base/text.h"
#include "recorder/evidence/bag.h"
#include "recorder/evidence/timestamp.h"

#include <openssl/ts.h>

#define FOLDER_FD 3
#define TIMEOUT_SECONDS 10L
#define LATE_TIMEOUT_SECONDS 120L /* nothing waits for it */

static bool set_imprint(TS_REQ *request, unsigned char hash[crypto_hash_sha256_BYTES]) {
    TS_MSG_IMPRINT *imprint = TS_MSG_IMPRINT_new();
    X509_ALGOR *algorithm = X509_ALGOR_new();
    bool ok = imprint && algorithm &&
              X509_ALGOR_set0(algorithm, OBJ_nid2obj(NID_sha256), V_ASN1_NULL, NULL);
    ok = ok && TS_MSG_IMPRINT_set_algo(imprint, algorithm);
    ok = ok && TS_MSG_IMPRINT_set_msg(imprint, hash, crypto_hash_sha256_BYTES);
    ok = ok && TS_REQ_set_msg_imprint(request, imprint);
    TS_MSG_IMPRINT_free(imprint);
    X509_ALGOR_free(algorithm);
    return ok;
}

static bool set_nonce(TS_REQ *request) {
    uint64_t number;
    randombytes_buf(&number, sizeof number);
    ASN1_INTEGER *nonce = ASN1_INTEGER_new();
    bool ok = nonce && ASN1_INTEGER_set_uint64(nonce, number) && TS_REQ_set_nonce(request, nonce);
    ASN1_INTEGER_free(nonce);
    return ok;
}

static TS_REQ *make_request(const char *sha256) {
    unsigned char hash[crypto_hash_sha256_BYTES];
    size_t len = 0;
    if (sodium_hex2bin(hash, sizeof hash, sha256, strlen(sha256), NULL, &len, NULL) ||
        len != sizeof hash)
        return NULL;
    TS_REQ *request = TS_REQ_new();
    bool ok = request && TS_REQ_set_version(request, 1) && TS_REQ_set_cert_req(request, 1);
    ok = ok && set_imprint(request, hash) && set_nonce(request);
    if (!ok)
        TS_REQ_free(request);
    return ok ? request : NULL;
}

static bool ask(const char *url, const TS_REQ *request, long seconds, struct bytes *answer,
                struct error *err) {
    unsigned char *der = NULL;
    int len = i2d_TS_REQ(request, &der);
    if (len <= 0)
        return error_set(err, ERR_SYSTEM, "cannot make a request for this hash");
    const char *const headers[] = {"Content-Type: application/timestamp-query"};
    struct http_call call = {.url = url,
                             .headers = {headers, COUNT(headers)},
                             .body = {(const char *)der, (size_t)len},
                             .timeout_seconds = seconds,
                             .fail_on_error = true,
                             .answer = answer};
    long status;
    bool ok = http_call(&call, &status, err);
    OPENSSL_free(der);
    return ok;
}

/* Checks that the timestamp is granted, and for this request. It does not check the signer, because
 * whoever verifies the bundle decides which authorities to trust. */
static bool check_answer(TS_REQ *request, struct span answer, struct error *err) {
    const unsigned char *der = (const unsigned char *)answer.data;
    TS_RESP *response = d2i_TS_RESP(NULL, &der, (long)answer.len);
    TS_VERIFY_CTX *context = TS_REQ_to_TS_VERIFY_CTX(request, NULL);
    if (context)
        TS_VERIFY_CTX_set_flags(context, TS_VFY_VERSION | TS_VFY_IMPRINT | TS_VFY_NONCE);
    bool ok = response && context && TS_RESP_verify_response(context, response) == 1;
    TS_VERIFY_CTX_free(context);
    TS_RESP_free(response);
    return ok || error_set(err, ERR_UNAVAILABLE, "its answer is not a timestamp for this seal");
}

static bool fetch(const char *sha256, long seconds, struct bytes *answer, struct error *err) {
    AUTO_BYTES struct bytes url = {.limit = 4 * KIB};
    if (!file_read_all(STDIN_FILENO, &url, err))
        return false;
    TS_REQ *request = make_request(sha256);
    if (!request)
        return error_set(err, ERR_SYSTEM, "cannot make a request for this hash");
    bool ok = ask(url.data, request, seconds, answer, err) &&
              check_answer(request, bytes_span(answer), err);
    TS_REQ_free(request);
    return ok;
}

static bool stamp_late(const char *sha256, struct error *err) {
    AUTO_BYTES struct bytes answer = {.limit = TIMESTAMP_LATE_LIMIT};
    if (!fetch(sha256, LATE_TIMEOUT_SECONDS, &answer, err))
        return false;
    AUTO_FREE char *text = crypto_base64(answer.data, answer.len);
    return file_write_all(STDOUT_FILENO, span_of(text), err);
}

static bool add_to_bag(struct span answer, struct bytes *tags, struct error *err) {
    if (!bytes_format(tags, err, "%s  " BAG_TIMESTAMP "\n", crypto_digest(answer).hex))
        return false;
    return file_replace(FOLDER_FD, BAG_TIMESTAMP, answer, 0600, err) &&
           file_replace(FOLDER_FD, BAG_TAG_MANIFEST, bytes_span(tags), 0600, err);
}

static bool stamp(struct error *err) {
    AUTO_BYTES struct bytes manifest = {.limit = BAG_TEXT_LIMIT};
    AUTO_BYTES struct bytes answer = {.limit = 256 * KIB}, tags = {.limit = 4 * KIB};
    if (!file_read(FOLDER_FD, BAG_MANIFEST, &manifest, err) ||
        !file_read(FOLDER_FD, BAG_TAG_MANIFEST, &tags, err))
        return false;
    struct digest hash = crypto_digest(bytes_span(&manifest));
    if (fetch(hash.hex, TIMEOUT_SECONDS, &answer, err) &&
        add_to_bag(bytes_span(&answer), &tags, err))
        return true;
    unlinkat(FOLDER_FD, BAG_TIMESTAMP, 0);
    return false;
}

int main(int argc, char **argv) {
    int64_t uid = 0;
    struct error err;
    if (argc < 2 || argc > 3 || !text_to_number(span_of(argv[1]), 0, UINT32_MAX, &uid)) {
        fputs("vitrine-timestamp is started by `vitrine serve`.\n", stderr);
        return 2;
    }
    if (!process_prepare())
        return 1;
    bool late = argc == 3;
    bool confined = process_drop_privileges((uid_t)uid, &err) &&
                    confine_with_network(&(int){FOLDER_FD}, late ? 0 : 1, -1, &err);
    if (confined && (late ? stamp_late(argv[2], &err) : stamp(&err)))
        return 0;
    fputs(err.message, stdout);
    return 1;
}
