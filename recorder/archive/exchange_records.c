#include "recorder/archive/exchange_records.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "recorder/archive/notes.h"
#include "recorder/archive/response_body.h"
#include "recorder/warc/wacz.h"

#define MASKED_LIMIT (SIZE_MAX / 4)
#define HEAD_LIMIT (4 * MIB)
#define SMALLEST_REVISIT 1024
#define MESSAGES_SUMMARY_LIMIT 600
#define REVISIT_PROFILE "http://netpreserve.org/warc/1.1/revisits/identical-payload-digest"

/* Each maps to {uri, date, digest, size} of a response that has its whole body. */
struct earlier_bodies {
    json_t *by_digest, *by_url;
};

struct exchange {
    struct archive_writer *writer;
    const struct spool_leg *leg;
    const char *method, *url; /* masked */
    int64_t time_ms;
    json_t *request_headers, *note;
    const char *request_id;
    struct bytes request_body;
};

/* Chromium joins the values of a repeated header with line breaks. Bodies are stored as the page
 * got them, so the headers that describe their way over the network are renamed. */
static void add_masked_header(const struct masker *masker, const char *name, struct span values,
                              bool is_sent, json_t *out) {
    bool is_renamed = !strcasecmp(name, "content-encoding") ||
                      !strcasecmp(name, "transfer-encoding") || !strcasecmp(name, "content-length");
    if (name[0] == ':')
        return;
    json_auto_t *masked_name = masker_header(masker, "", span_of(name), false);
    AUTO_FREE char *written =
        memory_format("%s%s", is_renamed ? "x-orig-" : "", json_string_value(masked_name));
    while (values.data)
        headers_add(out, written, masker_header(masker, name, span_cut(&values, '\n'), is_sent));
}

static json_t *mask_headers(const struct masker *masker, const json_t *headers, bool is_sent) {
    json_t *out = json_array(), *header;
    size_t index;
    json_array_foreach (headers, index, header)
        add_masked_header(masker, json_text_or(header, "name", ""),
                          json_span(json_at(header, "value")), is_sent, out);
    return out;
}

static bool is_compressed(const json_t *headers, struct span body) {
    const char *encoding = headers_find(headers, "content-encoding");
    return (encoding && strcasecmp(encoding, "identity") != 0) || span_starts(body, "\x1f\x8b\x08");
}

static bool read_request_body(struct exchange *exchange, const char **cut, struct error *err) {
    const struct spool_leg *leg = exchange->leg;
    const json_t *headers = json_at(leg->sent, "headers");
    AUTO_SPOOL_RECORD struct spool_record record = {0};
    *cut = json_text_at(leg->sent, "cut");
    if (!leg->sent)
        return true;
    if (!spool_read(&exchange->writer->spool, leg->sent_offset, &record, err))
        return false;
    if (is_compressed(headers, record.payload)) {
        *cut = SPOOL_CUT_COMPRESSED;
        return true;
    }
    struct sent_text sent = {record.payload, headers_find(headers, "content-type"),
                             .time_ms = exchange->time_ms};
    if (!masker_add_sent(&exchange->writer->masker, &sent, &exchange->request_body, err))
        return false;
    archive_trim(&exchange->request_body, *cut);
    if (exchange->request_body.len)
        json_put(exchange->note, "sent",
                 notes_summary(sent.content_type, bytes_span(&exchange->request_body)));
    return true;
}

static json_t *describe_request(const struct spool_leg *leg) {
    return json_pack("{sI sO* sO* sO* sO* sO* sO*}", "position", (json_int_t)leg->position,
                     "resource", json_at(leg->request ?: leg->sent, "resource"), "isPage",
                     json_at(leg->request, "isPage"), "seq", json_at(leg->logged, "seq"),
                     "byScript", json_at(leg->logged, "byScript"), "error",
                     json_at(leg->end, "error"), "from", json_at(leg->response, "from"));
}

static bool write_request(struct exchange *exchange, json_t *record, struct error *err) {
    struct archive_writer *writer = exchange->writer;
    const char *cut = NULL;
    if (!read_request_body(exchange, &cut, err))
        return false;
    json_object_set_new(exchange->note, "cut", json_clean(cut));
    struct span body = bytes_span(&exchange->request_body);
    struct url url = url_split(span_of(exchange->url));
    AUTO_FREE char *line = memory_format("%s %s HTTP/1.1", exchange->method, url.path.data ?: "/");
    AUTO_BYTES struct bytes head = {.limit = HEAD_LIMIT};
    AUTO_PAYLOAD struct payload payload;
    struct warc_place place;
    payload_init(&payload, writer->dir_fd);
    if (body.len)
        headers_add(exchange->request_headers, "Content-Length", json_sprintf("%zu", body.len));
    archive_describe_record(writer, record, describe_request(exchange->leg), cut);
    writer->counts.requests++;
    return headers_write(&head, line, exchange->request_headers, err) &&
           payload_add(&payload, body, err) &&
           warc_write(writer->warc, record, bytes_span(&head), &payload, &place, err);
}

static json_t *response_headers(const struct exchange *exchange, int64_t size) {
    const struct masker *masker = &exchange->writer->masker;
    const struct spool_leg *leg = exchange->leg;
    json_t *headers = mask_headers(masker, json_at(leg->response, "headers"), false);
    if (json_string_length(leg->set_cookie) && !headers_find(headers, "set-cookie"))
        add_masked_header(masker, "Set-Cookie", json_span(leg->set_cookie), false, headers);
    headers_add(headers, "Content-Length", json_sprintf("%lld", (long long)size));
    return headers;
}

/* Without a `body`, the record is a revisit of the earlier one that `about` describes. */
static bool write_response_record(struct exchange *exchange, const json_t *about,
                                  const struct payload *body, const char *cut, struct error *err) {
    struct archive_writer *writer = exchange->writer;
    const json_t *response = exchange->leg->response;
    json_auto_t *record = warc_headers_new(body ? "response" : "revisit", exchange->url,
                                           exchange->time_ms, "application/http; msgtype=response");
    headers_add(record, "WARC-Concurrent-To", json_string(exchange->request_id));
    headers_add(record, "WARC-Protocol", json_incref(json_at(response, "protocol")));
    headers_add(record, "WARC-Payload-Digest", json_incref(json_at(about, "digest")));
    if (!body) {
        headers_add(record, "WARC-Profile", json_string(REVISIT_PROFILE));
        headers_add(record, "WARC-Refers-To-Target-URI", json_incref(json_at(about, "uri")));
        headers_add(record, "WARC-Refers-To-Date", json_incref(json_at(about, "date")));
    }
    int64_t wait_ms = json_int_or(response, "time", 0) - exchange->time_ms;
    archive_describe_record(writer, record, json_pack("{sI}", "waitMs", (json_int_t)wait_ms), cut);

    json_auto_t *headers = response_headers(exchange, json_int_or(about, "size", 0));
    json_auto_t *phrase = masker_header(&writer->masker, "",
                                        span_of(json_text_or(response, "statusText", "")), false);
    struct cdxj_entry entry = {
        record,
        .filename = WACZ_WARC_NAME,
        .status = (int)json_int_or(response, "status", 0),
        .mime = body ? headers_find(headers, "content-type") : "warc/revisit",
        .method = exchange->method,
        .request_type = headers_find(exchange->request_headers, "content-type"),
        .request_body = bytes_span(&exchange->request_body)};
    AUTO_FREE char *line = memory_format("HTTP/1.1 %d %s", entry.status, json_string_value(phrase));
    AUTO_BYTES struct bytes head = {.limit = HEAD_LIMIT};
    if (!headers_write(&head, line, headers, err) ||
        !warc_write(writer->warc, record, bytes_span(&head), body, &entry.place, err))
        return false;
    json_array_append_new(writer->index_lines, cdxj_line(&entry));
    writer->counts.responses++;
    return true;
}

static bool write_response(struct exchange *exchange, const struct earlier_bodies *earlier,
                           struct error *err) {
    const struct spool_leg *leg = exchange->leg;
    bool is_cached = json_bool_or(leg->end, "cached", false);
    const char *unmasked_url = json_text_or(leg->request, "url", ""), *cut = SPOOL_CUT_LOST;
    if (is_cached && json_object_get(earlier->by_url, unmasked_url))
        return write_response_record(exchange, json_object_get(earlier->by_url, unmasked_url), NULL,
                                     NULL, err);
    AUTO_PAYLOAD struct payload body;
    payload_init(&body, exchange->writer->dir_fd);
    if (!is_cached && !response_body_mask(exchange->writer, leg, &body, &cut, err))
        return false;
    if (cut && !json_at(exchange->note, "cut"))
        json_put(exchange->note, "cut", json_clean(cut));
    struct digest digest = payload_digest(&body);
    json_t *same = body.size >= SMALLEST_REVISIT && !cut
                       ? json_object_get(earlier->by_digest, digest.hex)
                       : NULL;
    json_auto_t *about =
        json_incref(same)
            ?: json_pack("{ss ss so sI}", "uri", exchange->url, "date",
                         clock_format(exchange->time_ms).text, "digest",
                         json_sprintf("sha256:%s", digest.hex), "size", (json_int_t)body.size);
    /* Readers look the earlier record up by its URL, which finds only a GET. */
    if (!cut && text_equals(exchange->method, "GET") &&
        json_int_or(leg->response, "status", 0) == 200) {
        json_object_set(earlier->by_digest, digest.hex, about);
        json_object_set(earlier->by_url, unmasked_url, about);
    }
    return write_response_record(exchange, about, same ? NULL : &body, cut, err);
}

static void note_message(json_t *note, struct span message) {
    const char *before = json_text_or(note, "sent", "");
    json_put(note, "messages", json_integer(json_int_or(note, "messages", 0) + 1));
    if (strlen(before) > MESSAGES_SUMMARY_LIMIT)
        return;
    json_auto_t *summary = notes_summary(NULL, message);
    json_put(note, "sent",
             json_sprintf("%s%s%s", before, *before ? " | " : "", json_string_value(summary)));
}

static bool write_message(struct exchange *exchange, int64_t offset, struct error *err) {
    struct archive_writer *writer = exchange->writer;
    AUTO_SPOOL_RECORD struct spool_record record = {0};
    AUTO_BYTES struct bytes masked = {.limit = MASKED_LIMIT};
    if (!spool_read(&writer->spool, offset, &record, err))
        return false;
    bool is_sent = json_bool_or(record.fields, "sent", false);
    struct sent_text sent = {record.payload, .time_ms = json_int_or(record.fields, "time", 0)};
    if (!(is_sent ? masker_add_sent(&writer->masker, &sent, &masked, err)
                  : masker_add_received(&writer->masker, record.payload, &masked, err)))
        return false;
    const char *cut = json_text_at(record.fields, "cut");
    archive_trim(&masked, cut);
    json_object_set_new(exchange->note, "cut", json_clean(cut));
    if (is_sent)
        note_message(exchange->note, bytes_span(&masked));
    AUTO_FREE char *uri = memory_format(ARCHIVE_MESSAGE_URN "%lld", (long long)offset);
    bool is_binary = json_bool_or(record.fields, "binary", false);
    json_t *headers = warc_headers_new("resource", uri, sent.time_ms,
                                       is_binary ? "application/octet-stream" : "text/plain");
    headers_add(headers, "WARC-Concurrent-To", json_string(exchange->request_id));
    archive_describe_record(writer, headers,
                            json_pack("{sI sb}", "position", (json_int_t)offset, "sent", is_sent),
                            cut);
    writer->counts.messages++;
    return archive_write_resource(writer, headers, bytes_span(&masked), err);
}

static bool add_page_and_note(struct exchange *exchange, struct error *err) {
    struct archive_writer *writer = exchange->writer;
    const struct spool_leg *leg = exchange->leg;
    int64_t status = json_int_or(leg->response, "status", 0);
    bool is_page = json_bool_or(leg->request, "isPage", false) &&
                   text_equals(exchange->method, "GET") && status && status / 100 != 3;
    if (is_page && !archive_add_line(
                       &writer->pages,
                       json_pack("{so ss ss}", "id", json_sprintf("%lld", (long long)leg->position),
                                 "url", exchange->url, "ts", clock_format(exchange->time_ms).text),
                       err))
        return false;
    if (!json_object_size(exchange->note) || !leg->logged)
        return true;
    json_object_set(exchange->note, "seq", json_at(leg->logged, "seq"));
    json_put(exchange->note, "place", notes_place(span_of(exchange->url)));
    return archive_add_line(&writer->notes, json_incref(exchange->note), err);
}

static bool write_exchange(struct archive_writer *writer, const struct spool_leg *leg,
                           const struct earlier_bodies *earlier, struct error *err) {
    const json_t *head = spool_leg_head(leg);
    int64_t time_ms = json_int_or(leg->request ?: head, "time", 0);
    json_auto_t *url = masker_url(&writer->masker, span_of(json_text_or(head, "url", "")), time_ms);
    json_auto_t *method =
        masker_header(&writer->masker, "", span_of(json_text_or(head, "method", "")), false);
    json_auto_t *headers = mask_headers(&writer->masker, json_at(head, "headers"), true),
                *note = json_object();
    json_auto_t *record = warc_headers_new("request", json_string_value(url), time_ms,
                                           "application/http; msgtype=request");
    struct exchange exchange = {writer,
                                leg,
                                json_string_value(method),
                                json_string_value(url),
                                time_ms,
                                headers,
                                note,
                                headers_find(record, "WARC-Record-ID"),
                                {.limit = MASKED_LIMIT}};
    bool ok = write_request(&exchange, record, err) &&
              (!leg->response || write_response(&exchange, earlier, err));
    for (size_t i = 0; ok && i < leg->messages.count; i++)
        ok = write_message(&exchange, leg->messages.items[i], err);
    bytes_clear(&exchange.request_body);
    return ok && add_page_and_note(&exchange, err);
}

bool exchange_records_write(struct archive_writer *writer, struct error *err) {
    json_auto_t *by_digest = json_object(), *by_url = json_object();
    for (size_t i = 0; i < writer->index.leg_count; i++)
        if (!write_exchange(writer, &writer->index.legs[i],
                            &(struct earlier_bodies){by_digest, by_url}, err))
            return false;
    return true;
}
