#include "orchestrator/fleet/nodes/status_rpc.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/s3/s3.h"

json_t *status_rpc_answer(const struct node *self, const char *call, json_t *(*live)(void *user),
                          void *user, struct error *err) {
    struct span known = span_of(call);
    if (!span_equals(span_cut(&known, ' '), self->name)) {
        error_set(err, ERR_DENIED, "this is the node %s; give each node its own fleet.address",
                  self->name);
        return NULL;
    }
    json_auto_t *status = live(user);
    AUTO_FREE char *text = json_compact(status);
    struct digest digest = crypto_digest(span_of(text));
    return json_pack("{ss sO*}", "digest", digest.hex, "live",
                     span_equals(known, digest.hex) ? NULL : status);
}

static size_t collect(char *data, size_t size, size_t count, void *body) {
    struct error too_large;
    return bytes_append(body, data, size * count, &too_large) ? size * count : 0;
}

#define SET(option, value) (curl->easy_setopt(handle, option, value) == CURLE_OK)

/* The fleet's certificate takes the place of the system's authorities. */
static bool use_certificate(const struct libcurl *curl, CURL *handle,
                            const struct fleet_certificate *own) {
    struct curl_blob certificate = {own->pem, strlen(own->pem), CURL_BLOB_COPY};
    struct curl_blob key = {own->key_pem, strlen(own->key_pem), CURL_BLOB_COPY};
    return SET(CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_3) && SET(CURLOPT_CAINFO, NULL) &&
           SET(CURLOPT_CAPATH, NULL) && SET(CURLOPT_CAINFO_BLOB, &certificate) &&
           SET(CURLOPT_SSLCERT_BLOB, &certificate) && SET(CURLOPT_SSLKEY_BLOB, &key);
}

static bool fetch(const struct node *self, const char *address, char *header, struct bytes *body,
                  struct error *err) {
    const struct libcurl *curl = &self->bucket->curl;
    AUTO_FREE char *route = memory_format("::%s", address);
    struct curl_slist closing = {"Connection: close", NULL}, headers = {header, &closing};
    struct curl_slist routes = {route, NULL};
    CURL *handle = curl->easy_init();
    bool is_set = use_certificate(curl, handle, self->certificate) &&
                  SET(CURLOPT_URL, "https://" FLEET_CERTIFICATE_NAME "/v1/nodes/self/live") &&
                  SET(CURLOPT_CONNECT_TO, &routes) &&
                  SET(CURLOPT_PROXY, "") && /* whatever the environment says */
                  SET(CURLOPT_NOSIGNAL, 1L) && SET(CURLOPT_TIMEOUT_MS, (long)STATUS_RPC_MS) &&
                  SET(CURLOPT_HTTPHEADER, &headers) && SET(CURLOPT_WRITEFUNCTION, collect) &&
                  SET(CURLOPT_WRITEDATA, body);
    CURLcode code = is_set ? curl->easy_perform(handle) : CURLE_NOT_BUILT_IN;
    curl->easy_cleanup(handle);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CONNECT_ERROR)
        return error_set(err, ERR_UNAVAILABLE,
                         "what answers at %s does not have this fleet's certificate (%s); upgrade "
                         "that node, or check its fleet.address and fleet.secrets",
                         address, curl->easy_strerror(code));
    return code == CURLE_OK || error_set(err, ERR_UNAVAILABLE, "no answer from %s: %s", address,
                                         curl->easy_strerror(code));
}

json_t *status_rpc_ask(const struct node *self, const char *name, const char *address,
                       const json_t *before, struct error *err) {
    AUTO_FREE char *header =
        memory_format("Vitrine-Call: %s %s", name, json_text_or(before, "digest", "-"));
    AUTO_BYTES struct bytes body = {.limit = STATUS_RPC_LIMIT};
    if (!fetch(self, address, header, &body, err))
        return NULL;
    json_auto_t *answer = json_loadb(bytes_span(&body).data, body.len, JSON_ALLOW_NUL, NULL);
    if (!json_at(answer, "digest")) {
        error_set(err, ERR_UNAVAILABLE, "%s refuses: %s", address,
                  json_text_or(answer, "message", "it gives no reason"));
        return NULL;
    }
    if (!json_at(answer, "live"))
        json_object_set(answer, "live", json_at(before, "live"));
    return json_incref(answer);
}
