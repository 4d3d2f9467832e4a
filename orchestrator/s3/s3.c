#include "orchestrator/s3/s3.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/s3/s3_refusal.h"
#include "orchestrator/s3/s3_signature.h"

#define CONNECT_MS 3000L
#define IDLE_CONNECTION_SECONDS 15L /* before a store or a balancer drops it without a word */
#define LEAST_BYTES_PER_MS 32
#define TRIES 3
#define FIRST_PAUSE_US 100000U

/* A transfer ends after `stall_ms` without a byte, or once it has taken `base_ms` longer than its
 * bytes would at the least rate. */
static const struct {
    int64_t stall_ms, base_ms;
} paces[] = {
    [S3_PACE_QUICK] = {5000, 5000},
    [S3_PACE_FILE] = {20000, 20000},
    [S3_PACE_ASSEMBLY] = {60000, 600000},
};

struct transfer {
    const struct bucket *bucket;
    const struct s3_request *request;
    struct s3_reply *reply;
    CURL *handle;
    json_t *lines;              /* of the head */
    struct curl_slist *headers; /* an array, which points into them */
    struct bytes text;          /* what the sink does not take */
    int64_t sent, moved, began_ms, moved_ms;
    struct error failure; /* of a callback, if it has a kind */
};

void s3_reply_clear(struct s3_reply *reply) {
    json_decref(reply->xml);
    *reply = (struct s3_reply){0};
}

bool s3_connect(struct bucket *bucket, struct error *err) {
    if (!libcurl_load(&bucket->curl) || bucket->curl.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return error_set(err, ERR_UNAVAILABLE,
                         "a fleet needs libcurl; install it: sudo apt-get install libcurl4");
    return s3_xml_load(err) &&
           (pthread_key_create(&bucket->handles, bucket->curl.easy_cleanup) == 0 ||
            error_set(err, ERR_SYSTEM, "cannot keep a connection for each thread"));
}

static size_t give_body(char *out, size_t size, size_t count, void *user) {
    struct transfer *transfer = user;
    const struct s3_body *body = transfer->request->body;
    size_t left = (size_t)(body->size - transfer->sent);
    ssize_t n = (ssize_t)(left < size * count ? left : size * count);
    if (body->memory.data) {
        memcpy(out, body->memory.data + transfer->sent, (size_t)n);
    } else if (n && (n = pread(body->fd, out, (size_t)n, body->offset + transfer->sent)) <= 0) {
        error_set(&transfer->failure, ERR_SYSTEM, "cannot read a file on its way to the bucket");
        return CURL_READFUNC_ABORT;
    }
    transfer->sent += n;
    return (size_t)n;
}

/* libcurl starts over by itself if a kept connection ends without an answer. */
static int rewind_body(void *user, curl_off_t offset, int origin) {
    struct transfer *transfer = user;
    if (offset || origin != SEEK_SET)
        return CURL_SEEKFUNC_FAIL;
    transfer->reply->repeated |= transfer->sent > 0;
    transfer->sent = 0;
    return CURL_SEEKFUNC_OK;
}

static size_t take_content(char *data, size_t size, size_t count, void *user) {
    struct transfer *transfer = user;
    const struct s3_request *request = transfer->request;
    struct s3_reply *reply = transfer->reply;
    struct span piece = {data, size * count};
    transfer->bucket->curl.easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &reply->status);
    if (request->sink && reply->status == 200) {
        if (!request->sink(request->user, reply->object.size, piece, &transfer->failure))
            return 0;
        reply->object.size += (int64_t)piece.len;
    } else if (!bytes_add(&transfer->text, piece, &transfer->failure)) {
        error_set(&transfer->failure, ERR_UNAVAILABLE,
                  "the store's answer is over %zu MiB, which none of S3 is; check fleet.endpoint",
                  S3_XML_LIMIT / MIB);
        return 0;
    }
    return piece.len;
}

/* Called about once a second, also when nothing moves. */
static int is_overdue(void *user, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                      curl_off_t sent) {
    (void)to_get;
    (void)to_send;
    struct transfer *transfer = user;
    int64_t now = clock_steady_ms();
    if (got + sent != transfer->moved)
        transfer->moved_ms = now;
    transfer->moved = got + sent;
    enum s3_pace pace = transfer->request->pace;
    return now - transfer->moved_ms >= paces[pace].stall_ms ||
           now - transfer->began_ms >= paces[pace].base_ms + transfer->moved / LEAST_BYTES_PER_MS;
}

/* libcurl's own could pass to a child that the server is just starting. */
static curl_socket_t open_socket(void *user, curlsocktype purpose, struct curl_sockaddr *address) {
    (void)user;
    (void)purpose;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

#define SET(option, value) transfer->bucket->curl.easy_setopt(transfer->handle, option, value)

static void set_connection(struct transfer *transfer) {
    const struct s3_place *place = &transfer->bucket->place;
    SET(CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    SET(CURLOPT_NOSIGNAL, 1L);
    SET(CURLOPT_QUICK_EXIT, 1L); /* or it would wait for a slow name look-up past any limit */
    SET(CURLOPT_CONNECTTIMEOUT_MS, CONNECT_MS);
    SET(CURLOPT_MAXAGE_CONN, IDLE_CONNECTION_SECONDS);
    SET(CURLOPT_OPENSOCKETFUNCTION, open_socket);
    SET(CURLOPT_NOPROGRESS, 0L);
    SET(CURLOPT_XFERINFOFUNCTION, is_overdue);
    SET(CURLOPT_XFERINFODATA, transfer);
    if (*place->authorities) {
        SET(CURLOPT_CAINFO, place->authorities);
        SET(CURLOPT_CAPATH, NULL);
    }
}

static void set_headers(struct transfer *transfer, const char *url) {
    const struct s3_request *request = transfer->request;
    const struct s3_body *body = request->body;
    struct digest sha256 = body ? body->sha256 : crypto_digest(SPAN(""));
    json_auto_t *own =
        json_pack("{ss so* so* ss* ss*}", "x-amz-content-sha256", sha256.hex, "if-match",
                  json_clean(request->if_match), "if-none-match",
                  json_clean(request->if_none_match), "content-type",
                  body ? "application/octet-stream" : NULL, "content-md5", body ? body->md5 : NULL);
    transfer->lines = s3_signature_headers(&transfer->bucket->place, request->method, url, own,
                                           (time_t)(clock_wall_ms() / 1000));
    size_t count = json_array_size(transfer->lines);
    transfer->headers = memory_new(count * sizeof *transfer->headers);
    for (size_t i = 0; i < count; i++)
        transfer->headers[i] =
            (struct curl_slist){(char *)json_string_value(json_array_get(transfer->lines, i)),
                                i + 1 < count ? &transfer->headers[i + 1] : NULL};
    SET(CURLOPT_HTTPHEADER, transfer->headers);
}

static void set_request(struct transfer *transfer, const char *url) {
    const struct s3_request *request = transfer->request;
    const struct s3_body *body = request->body;
    SET(CURLOPT_URL, url);
    SET(CURLOPT_CUSTOMREQUEST, request->method);
    SET(CURLOPT_WRITEFUNCTION, take_content);
    SET(CURLOPT_WRITEDATA, transfer);
    if (body) { /* as an upload, even a small one would first wait for "100 Continue" */
        SET(CURLOPT_POST, 1L);
        SET(CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
        SET(CURLOPT_READFUNCTION, give_body);
        SET(CURLOPT_READDATA, transfer);
        SET(CURLOPT_SEEKFUNCTION, rewind_body);
        SET(CURLOPT_SEEKDATA, transfer);
    }
}

static const char *header_of(const struct transfer *transfer, const char *name) {
    struct curl_header *header = NULL;
    CURLHcode code =
        transfer->bucket->curl.easy_header(transfer->handle, name, 0, CURLH_HEADER, -1, &header);
    return code == CURLHE_OK ? header->value : "";
}

static bool read_reply(struct transfer *transfer, struct error *err) {
    const struct s3_request *request = transfer->request;
    struct s3_reply *reply = transfer->reply;
    struct bucket_object *object = &reply->object;
    transfer->bucket->curl.easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &reply->status);
    time_t date = transfer->bucket->curl.getdate(header_of(transfer, "Date"), NULL);
    reply->date_ms = date < 0 ? clock_wall_ms() : (int64_t)date * 1000;
    reply->xml = s3_xml_read(bytes_span(&transfer->text));
    bool is_error = s3_xml_is(reply->xml, "Error"); /* it can come after a status of 200 */
    const char *code = json_text_at(reply->xml, "Code");
    const char *region =
        json_text_or(reply->xml, "Region", header_of(transfer, "x-amz-bucket-region"));
    TEXT_SET(reply->code, is_error && text_is_name(code) ? code : "");
    TEXT_SET(reply->region, text_is_name(region) ? region : "");
    span_copy(span_of(header_of(transfer, "ETag")), object->etag, sizeof object->etag);
    const char *version = header_of(transfer, "x-amz-version-id");
    bool fits = span_copy(span_of(text_equals(version, "null") ? "" : version), object->version,
                          sizeof object->version);
    bool unchanged = reply->status == 304 && request->sink && request->if_none_match;
    bool done = reply->status == 200 || (reply->status == 204 && !request->sink);
    return unchanged ||
           (done && fits && !is_error &&
            (!request->answer || s3_xml_is(reply->xml, request->answer))) ||
           s3_refusal(request, reply, err);
}

static bool describe_failure(const struct transfer *transfer, CURLcode code, struct error *err) {
    const struct s3_request *request = transfer->request;
    bool distrusted = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
    if (transfer->failure.kind) {
        *err = transfer->failure;
        return false;
    }
    return error_set(err, ERR_UNAVAILABLE,
                     "no answer from the store at %.200s to %s %.200s (%s); %s",
                     transfer->bucket->place.root, request->method,
                     request->key ? request->key : "on the bucket",
                     code == CURLE_ABORTED_BY_CALLBACK ? "it took too long"
                                                       : transfer->bucket->curl.easy_strerror(code),
                     distrusted ? "name its certificate's authority in AWS_CA_BUNDLE"
                                : "check that it runs, and the network to it");
}

/* A write that was cut off may still be under way in the store, so only its caller repeats it. */
static bool is_worth_repeating(const struct transfer *transfer, CURLcode code,
                               const struct error *err) {
    bool cut_off = code == CURLE_GOT_NOTHING || code == CURLE_RECV_ERROR ||
                   code == CURLE_SEND_ERROR || code == CURLE_PARTIAL_FILE;
    if (code != CURLE_OK)
        return cut_off && text_equals(transfer->request->method, "GET");
    return err->kind == ERR_UNAVAILABLE && transfer->reply->status != 412;
}

static CURL *handle_of_thread(const struct bucket *bucket) {
    CURL *handle = pthread_getspecific(bucket->handles);
    if (!handle)
        pthread_setspecific(bucket->handles, handle = bucket->curl.easy_init());
    return handle;
}

static bool try_once(struct transfer *transfer, const char *url, bool *again, struct error *err) {
    transfer->began_ms = transfer->moved_ms = clock_steady_ms();
    set_connection(transfer);
    set_request(transfer, url);
    set_headers(transfer, url);
    CURLcode code = transfer->bucket->curl.easy_perform(transfer->handle);
    bool ok = code == CURLE_OK ? read_reply(transfer, err) : describe_failure(transfer, code, err);
    *again = !ok && is_worth_repeating(transfer, code, err);
    transfer->bucket->curl.easy_reset(transfer->handle); /* the connection stays */
    free(transfer->headers);
    json_decref(transfer->lines);
    bytes_clear(&transfer->text);
    return ok;
}

bool s3_send(struct bucket *bucket, const struct s3_request *request, struct s3_reply *reply,
             struct error *err) {
    AUTO_BYTES struct bytes url = {.limit = S3_URL_LIMIT};
    if (!s3_place_url(&bucket->place, request->key, request->query, &url, err))
        return false;
    CURL *handle = handle_of_thread(bucket);
    if (!handle)
        return error_set(err, ERR_SYSTEM, "libcurl cannot start a transfer");
    int64_t until_ms = clock_steady_ms() + paces[request->pace].base_ms;
    for (unsigned tries = 1;; tries++) {
        s3_reply_clear(reply);
        reply->repeated = tries > 1;
        struct transfer transfer = {.bucket = bucket,
                                    .request = request,
                                    .reply = reply,
                                    .handle = handle,
                                    .text.limit = S3_XML_LIMIT};
        bool again = false;
        if (try_once(&transfer, url.data, &again, err))
            return true;
        if (!again || tries == TRIES || clock_steady_ms() >= until_ms)
            return false;
        usleep(randombytes_uniform(FIRST_PAUSE_US << tries));
    }
}
