#include "recorder/archive/archive_views.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "base/url.h"
#include "base/version.h"
#include "recorder/archive/archive_reader.h"
#include "recorder/masking/fields.h"

static bool is_text(struct span body) {
    return !memchr(body.data, '\0', body.len) && text_is_utf8(body);
}

/* Puts the body at `key`. One that is too large for a HAR leaves a comment instead. */
static bool put_body(const struct archive_contents *contents, const struct archive_body *body,
                     bool as_base64, const char *key, json_t *out, struct error *err) {
    AUTO_BYTES struct bytes bytes = {.limit = ARCHIVE_BODY_LIMIT + 1};
    if (!archive_read_body(contents, body, &bytes, err)) {
        json_put(out, "comment", json_sprintf("left out, because %s", err->message));
        return err->kind == ERR_TOO_LARGE;
    }
    if (!as_base64 && is_text(bytes_span(&bytes))) {
        json_put(out, key, json_stringn(bytes.data, bytes.len));
        return true;
    }
    json_put(out, key, json_base64(bytes.data, bytes.len));
    json_put(out, "encoding", json_string("base64"));
    return true;
}

static json_t *describe_body(const json_t *headers, const char *cut) {
    return json_pack("{ss so*}", "mimeType", headers_find(headers, "content-type") ?: "", "comment",
                     cut ? json_sprintf("cut, because %s", cut) : NULL);
}

static void add_parameter(void *list, const struct field *field) {
    json_array_append_new(list, json_pack("{so so}", "name", json_clean_span(field->name, MIB),
                                          "value", json_clean_span(field->value, MIB)));
}

static json_t *har_request(const struct archive_exchange *exchange) {
    json_t *query = json_array();
    fields_each(FIELDS_FORM, url_split(span_of(exchange->url)).query, add_parameter, query);
    return json_pack("{ss ss ss s[] sO so si sI}", "method", exchange->method, "url", exchange->url,
                     "httpVersion", "HTTP/1.1", "cookies", "headers", exchange->request_headers,
                     "queryString", query, "headersSize", -1, "bodySize",
                     (json_int_t)exchange->request_body.size);
}

static json_t *har_response(const struct archive_exchange *exchange) {
    json_t *content = describe_body(exchange->response_headers, exchange->response_cut);
    json_put(content, "size", json_integer(exchange->response_body.size));
    return json_pack("{si ss ss s[] so so ss si si so*}", "status", exchange->status, "statusText",
                     exchange->status_text ?: "", "httpVersion", "HTTP/1.1", "cookies", "headers",
                     json_incref(exchange->response_headers) ?: json_array(), "content", content,
                     "redirectURL", headers_find(exchange->response_headers, "location") ?: "",
                     "headersSize", -1, "bodySize", -1, "_error",
                     exchange->error[0] ? json_clean(exchange->error) : NULL);
}

static bool add_messages(const struct archive_contents *contents,
                         const struct archive_exchange *exchange, json_t *entry,
                         struct error *err) {
    json_t *messages = json_array();
    json_put(entry, "_webSocketMessages", messages);
    for (size_t i = 0; i < exchange->message_count; i++) {
        const struct archive_message *message = &exchange->messages[i];
        json_t *item =
            json_pack("{ss sf si}", "type", message->is_sent ? "send" : "receive", "time",
                      (double)message->time_ms / 1000, "opcode", message->is_binary ? 2 : 1);
        json_array_append_new(messages, item);
        if (!put_body(contents, &message->body, message->is_binary, "data", item, err))
            return false;
    }
    return true;
}

static bool write_har_entry(const struct archive_contents *contents,
                            const struct archive_exchange *exchange, int out_fd,
                            struct error *err) {
    char resource[sizeof exchange->resource];
    TEXT_SET(resource, exchange->resource);
    text_lower(resource);
    json_auto_t *entry = json_pack(
        "{ss sI so so s{} s{si sI si} so}", "startedDateTime", clock_format(exchange->time_ms).text,
        "time", (json_int_t)exchange->wait_ms, "request", har_request(exchange), "response",
        har_response(exchange), "cache", "timings", "send", 0, "wait",
        (json_int_t)exchange->wait_ms, "receive", 0, "_resourceType", json_clean(resource));
    if (exchange->request_body.size || exchange->request_cut) {
        json_put(entry, "request.postData",
                 describe_body(exchange->request_headers, exchange->request_cut));
        if (!put_body(contents, &exchange->request_body, false, "text",
                      json_at(entry, "request.postData"), err))
            return false;
    }
    if (exchange->status && !put_body(contents, &exchange->response_body, false, "text",
                                      json_at(entry, "response.content"), err))
        return false;
    if (exchange->message_count && !add_messages(contents, exchange, entry, err))
        return false;
    AUTO_FREE char *text = json_compact(entry);
    return file_write_all(out_fd, span_of(text), err);
}

bool archive_write_har(int fd, const json_t *order, int out_fd, struct error *err) {
    (void)order;
    AUTO_ARCHIVE struct archive_contents contents = {0};
    if (!archive_read(fd, &contents, err) ||
        !file_write_all(out_fd,
                        SPAN("{\"log\":{\"version\":\"1.2\",\"creator\":{\"name\":\"Vitrine\","
                             "\"version\":\"" VITRINE_VERSION "\"},\"entries\":["),
                        err))
        return false;
    for (size_t i = 0; i < contents.exchange_count; i++)
        if (!file_write_all(out_fd, span_of(i ? ",\n" : "\n"), err) ||
            !write_har_entry(&contents, &contents.exchanges[i], out_fd, err))
            return false;
    return file_write_all(out_fd, SPAN("\n]}}\n"), err);
}

bool archive_write_notes(int fd, const json_t *order, int out_fd, struct error *err) {
    (void)order;
    AUTO_BYTES struct bytes notes = {.limit = SIZE_MAX / 4};
    json_auto_t *about = archive_read_about(fd, &notes, err);
    return about && file_write_all(out_fd, bytes_span(&notes), err);
}

static bool write_body(const struct archive_contents *contents, const char *before,
                       const struct archive_body *body, int out_fd, struct error *err) {
    AUTO_BYTES struct bytes bytes = {.limit = ARCHIVE_BODY_LIMIT + KIB};
    return bytes_add(&bytes, span_of(before), err) &&
           archive_read_body(contents, body, &bytes, err) &&
           file_write_all(out_fd, bytes_span(&bytes), err);
}

static bool write_sent(const struct archive_contents *contents,
                       const struct archive_exchange *exchange, int out_fd, struct error *err) {
    const char *separator = "";
    for (size_t i = 0; i < exchange->message_count; i++) {
        if (!exchange->messages[i].is_sent)
            continue;
        if (!write_body(contents, separator, &exchange->messages[i].body, out_fd, err))
            return false;
        separator = "\n";
    }
    return write_body(contents, "", &exchange->request_body, out_fd, err);
}

bool archive_write_entry(int fd, const json_t *order, int out_fd, struct error *err) {
    int64_t seq = json_int_or(order, "seq", -1);
    AUTO_ARCHIVE struct archive_contents contents = {0};
    if (!archive_read(fd, &contents, err))
        return false;
    for (size_t i = 0; i < contents.exchange_count; i++)
        if (contents.exchanges[i].seq == seq)
            return write_sent(&contents, &contents.exchanges[i], out_fd, err);
    for (size_t i = 0; i < contents.call_count; i++)
        if (contents.calls[i].seq == seq)
            return write_body(&contents, "", &contents.calls[i].source, out_fd, err) &&
                   write_body(&contents, "\n// Arguments: ", &contents.calls[i].arguments, out_fd,
                              err);
    return true;
}
