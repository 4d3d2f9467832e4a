#include "orchestrator/cli/client.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/net/host.h"
#include "orchestrator/data/data_folder.h"
#include "orchestrator/data/settings.h"
#include "recorder/log/action_log.h"

#include <curl/curl.h>
#include <fcntl.h>

#define ANSWER_LIMIT (64 * MIB)

/* No link is followed, since root may be reading the folder of the service's user. */
static char *read_data_file(const char *name) {
    AUTO_FREE char *folder = settings_data_folder();
    AUTO_FD int folder_fd = folder ? open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    AUTO_BYTES struct bytes text = {.limit = 4 * KIB};
    struct error err;
    if (folder_fd < 0 || !file_read(folder_fd, name, &text, &err))
        return NULL;
    struct span line = span_trim(bytes_span(&text));
    return memory_format("%.*s", (int)line.len, line.data);
}

static char *server_url(const char *local) {
    struct span given = span_trim(span_of(getenv("VITRINE_URL")));
    if (!given.len)
        return memory_text(local ? local : "http://" SETTINGS_DEFAULT_LISTEN);
    while (given.len && given.data[given.len - 1] == '/')
        given.len--;
    const char *scheme = span_contains(given, "://") ? "" : "http://";
    if (span_starts(given, "ws://") || span_starts(given, "wss://")) {
        scheme = "http";
        given = span_from(given, 2);
    }
    return memory_format("%s%.*s", scheme, (int)given.len, given.data);
}

static bool is_loopback(const char *url) {
    struct host host;
    struct error err;
    return host_parse(url_split(span_of(url)).host, &host, &err) &&
           (host.is_address ? address_is_loopback(&host.address) : host_is_localhost(&host));
}

static char *authorization(bool is_local, struct error *err) {
    struct span given = span_trim(span_of(getenv("VITRINE_API_KEY")));
    AUTO_FREE char *stored = !given.len && is_local ? read_data_file(DATA_ADMIN_KEY) : NULL;
    struct span key = given.len ? given : span_of(stored);
    if (key.len && !span_contains(key, "\n") && !span_contains(key, "\r"))
        return memory_format("Bearer %.*s", (int)key.len, key.data);
    AUTO_FREE char *folder = settings_data_folder();
    if (is_local && !given.len)
        error_set(err, ERR_UNAUTHORIZED,
                  "no key: %.300s has no readable " DATA_ADMIN_KEY ". Start a server with `vitrine "
                  "serve`, set VITRINE_DATA to the data folder of one, or set VITRINE_API_KEY",
                  folder ? folder : "the data folder");
    else
        error_set(err, ERR_UNAUTHORIZED, "set VITRINE_API_KEY to one key of that server");
    return NULL;
}

struct exchange {
    const struct client_request *request;
    CURL *curl;
    struct bytes refusal;
    struct error *err;
    bool sink_failed;
    char detail[CURL_ERROR_SIZE];
};

static long status_of(CURL *curl) {
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t on_body(char *data, size_t size, size_t count, void *user) {
    struct exchange *exchange = user;
    struct span piece = {data, size * count};
    if (status_of(exchange->curl) >= 300 && !exchange->request->takes_refusals)
        bytes_add(&exchange->refusal, piece, exchange->err);
    else
        exchange->sink_failed =
            !exchange->request->sink(exchange->request->user, piece, exchange->err);
    return exchange->sink_failed ? 0 : piece.len;
}

static bool judge_answer(struct exchange *exchange, CURLcode code, const char *base) {
    long status = status_of(exchange->curl);
    if (exchange->sink_failed)
        return false;
    if (status >= 300 && !exchange->request->takes_refusals) {
        json_auto_t *body = json_loadb(exchange->refusal.data, exchange->refusal.len, 0, NULL);
        if (json_text_at(body, "message"))
            return error_set(exchange->err, status == 404 ? ERR_NOT_FOUND : ERR_INVALID, "%s",
                             json_text_at(body, "message"));
        return error_set(exchange->err, ERR_SYSTEM,
                         "the server answered with status %ld, and is perhaps not Vitrine; check "
                         "VITRINE_URL",
                         status);
    }
    json_auto_t *shown = url_for_log(span_of(base), NULL);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        return error_set(exchange->err, ERR_UNAVAILABLE,
                         "cannot trust the server at %s (%s); use a name that its certificate has, "
                         "and set SSL_CERT_FILE to the PEM file of a private authority",
                         json_string_value(shown), exchange->detail);
    if (code == CURLE_SSL_CONNECT_ERROR)
        return error_set(exchange->err, ERR_UNAVAILABLE,
                         "the server at %s does not speak TLS (%s); give it tls.certificate and "
                         "tls.key, or use http://",
                         json_string_value(shown), exchange->detail);
    if (code != CURLE_OK && !status)
        return error_set(
            exchange->err, ERR_UNAVAILABLE,
            "cannot reach the server at %s (%s); start it with `vitrine serve`, or set "
            "VITRINE_URL",
            json_string_value(shown), curl_easy_strerror(code));
    return code == CURLE_OK ||
           error_set(exchange->err, ERR_UNAVAILABLE,
                     "the answer was cut off (%s); see the server's log", curl_easy_strerror(code));
}

static struct client_server kept; /* set once, before there are threads */

bool client_keep_server(struct error *err) {
    AUTO_SERVER struct client_server found = {0};
    if (!client_find_server(&found, err))
        return false;
    kept = found;
    found = (struct client_server){0};
    for (char **entry = environ; *entry; entry++)
        if (text_starts(*entry, "VITRINE_API_KEY="))
            sodium_memzero(strchr(*entry, '=') + 1, strlen(strchr(*entry, '=') + 1));
    return unsetenv("VITRINE_API_KEY") == 0;
}

bool client_find_server(struct client_server *server, struct error *err) {
    if (kept.url) {
        *server = (struct client_server){memory_text(kept.url), memory_text(kept.authorization),
                                         kept.is_local};
        return true;
    }
    AUTO_FREE char *local = read_data_file(DATA_SERVER_URL);
    server->url = server_url(local);
    server->is_local = is_loopback(server->url) || text_equals(server->url, local);
    server->authorization = authorization(server->is_local, err);
    return server->authorization != NULL;
}

void client_server_clear(struct client_server *server) {
    free(server->url);
    free(server->authorization);
}

bool client_stream(const struct client_request *request, struct error *err) {
    AUTO_SERVER struct client_server server = {0};
    if (!client_find_server(&server, err))
        return false;
    CURL *curl = curl_easy_init();
    if (!curl)
        return error_set(err, ERR_SYSTEM, "libcurl cannot start");
    AUTO_FREE char *key_header = memory_format("Authorization: %s", server.authorization);
    AUTO_FREE char *url = memory_format("%s%s", server.url, request->path);
    AUTO_FREE char *accept = memory_format("Accept: %s", request->accept ? request->accept : "*/*");
    struct curl_slist *headers = curl_slist_append(NULL, accept);
    if (!request->without_key)
        headers = curl_slist_append(headers, key_header);
    for (const char *const *line = request->headers; line && *line; line++)
        headers = curl_slist_append(headers, *line);
    curl_mime *form = request->upload ? curl_mime_init(curl) : NULL;
    if (form) {
        curl_mimepart *part = curl_mime_addpart(form);
        curl_mime_name(part, "file");
        curl_mime_filedata(part, request->upload);
        if (request->upload_place) {
            part = curl_mime_addpart(form);
            curl_mime_name(part, "path");
            curl_mime_data(part, request->upload_place, CURL_ZERO_TERMINATED);
        }
        curl_easy_setopt(curl, CURLOPT_MIMEPOST, form);
    } else {
        headers = curl_slist_append(headers, "Content-Type: application/json");
    }
    struct exchange exchange = {request, curl, {.limit = 64 * KIB}, err, false, ""};
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 10L);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 256L * 1024);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, exchange.detail);
    if (span_of(getenv("SSL_CERT_FILE")).len) /* libwebsockets obeys it too, through OpenSSL */
        curl_easy_setopt(curl, CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));
    if (server.is_local)
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    if (request->body.data) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.len);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body.data);
    }
    bool ok = judge_answer(&exchange, curl_easy_perform(curl), server.url);
    struct curl_header *found = NULL;
    if (request->wanted &&
        !curl_easy_header(curl, request->wanted->name, 0, CURLH_HEADER, -1, &found))
        TEXT_SET(request->wanted->value, found->value);
    curl_easy_cleanup(curl);
    curl_mime_free(form);
    curl_slist_free_all(headers);
    bytes_clear(&exchange.refusal);
    return ok;
}

static char *format_path(const char *path, va_list args) {
    struct bytes out = {.limit = 64 * KIB};
    struct error err; /* a path that long is refused by the server, cut off or not */
    for (const char *mark; (mark = strstr(path, "%s")); path = mark + 2) {
        bytes_append(&out, path, (size_t)(mark - path), &err);
        url_encode(span_trim(span_of(va_arg(args, const char *))), &out, &err);
    }
    bytes_add(&out, span_of(path), &err);
    return out.data;
}

char *client_path(const char *path, ...) {
    va_list args;
    va_start(args, path);
    char *made = format_path(path, args);
    va_end(args);
    return made;
}

char *client_add_query(char *path, const json_t *query) {
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)query, name, value) {
        AUTO_FREE char *before = path;
        AUTO_FREE char *pair = client_path("%s=%s", name, json_string_value(value));
        path = memory_format("%s%c%s", before, strchr(before, '?') ? '&' : '?', pair);
    }
    return path;
}

bool client_collect(void *answer, struct span piece, struct error *err) {
    return bytes_add(answer, piece, err);
}

json_t *client_fetch(struct client_request request, struct error *err) {
    AUTO_BYTES struct bytes answer = {.limit = ANSWER_LIMIT};
    request.sink = client_collect;
    request.user = &answer;
    if (!client_stream(&request, err))
        return NULL;
    json_t *parsed = json_read_document(bytes_span(&answer), err);
    if (!parsed)
        error_prefix(err, "the server's answer; check VITRINE_URL");
    return parsed;
}

json_t *client_send(const char *method, const char *path, struct span body, struct error *err) {
    return client_fetch((struct client_request){.method = method, .path = path, .body = body}, err);
}

json_t *client_call(const char *method, const json_t *body, struct error *err, const char *path,
                    ...) {
    va_list args;
    va_start(args, path);
    AUTO_FREE char *made = format_path(path, args);
    va_end(args);
    AUTO_FREE char *text = body ? json_compact(body) : NULL;
    return client_send(method, made, span_of(text), err);
}

struct log_reader {
    struct bytes line;
    void (*on_entry)(void *user, struct span line, const json_t *entry);
    void *user;
};

static bool read_lines(void *user, struct span piece, struct error *err) {
    struct log_reader *reader = user;
    while (piece.len) {
        if (!bytes_add(&reader->line, span_cut(&piece, '\n'), err))
            return false;
        if (!piece.data)
            break;
        struct span line = bytes_span(&reader->line);
        if (span_starts(line, "data: "))
            line = span_from(line, strlen("data: "));
        json_auto_t *entry = json_loadb(line.data, line.len, 0, NULL);
        if (entry)
            reader->on_entry(reader->user, line, entry);
        reader->line.len = 0;
    }
    return true;
}

bool client_read_log(const char *id, int64_t after, bool follow,
                     void (*on_entry)(void *user, struct span line, const json_t *entry),
                     void *user, struct error *err) {
    AUTO_FREE char *seq = memory_format("%lld", (long long)after);
    AUTO_FREE char *path = client_path("/v1/sessions/%s/actions?after=%s", id, seq);
    return client_read_entries(path, follow, on_entry, user, err);
}

bool client_read_entries(const char *path, bool follow,
                         void (*on_entry)(void *user, struct span line, const json_t *entry),
                         void *user, struct error *err) {
    struct log_reader reader = {{.limit = 2 * ACTION_LINE_LIMIT}, on_entry, user};
    struct client_request request = {.method = "GET",
                                     .path = path,
                                     .accept = follow ? "text/event-stream" : NULL,
                                     .sink = read_lines,
                                     .user = &reader};
    bool ok = client_stream(&request, err);
    bytes_clear(&reader.line);
    return ok;
}
