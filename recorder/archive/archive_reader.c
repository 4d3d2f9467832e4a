#include "recorder/archive/archive_reader.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "recorder/archive/archive_writer.h"
#include "recorder/archive/notes.h"
#include "recorder/warc/wacz.h"

#include <sys/param.h>

#define STEPS_LIMIT (64 * MIB)
#define MAX_RECORDS 2000000
#define HEADS_LIMIT (512 * MIB) /* of all records together */
#define LATEST_MS 253402300799999

static bool is_unusable(struct error *err) {
    error_prefix(err, "the archive cannot be used");
    size_t len = strlen(err->message);
    snprintf(err->message + len, sizeof err->message - len, "; export the session's bundle again");
    return false;
}

static json_t *read_package(int fd, struct wacz_file file, struct warc_file *warc,
                            struct error *err) {
    json_auto_t *package = wacz_read(fd, &file, 1, warc, err);
    json_t *about = json_at(package, "vitrine");
    int64_t started_ms = json_int_or(about, "startedMs", 0);
    if (!package)
        is_unusable(err);
    else if (!json_text_at(about, "mode") || (warc && !warc->length) || started_ms < 0 ||
             started_ms > LATEST_MS)
        error_set(err, ERR_INVALID,
                  "this web archive was not made by Vitrine; use the bundle of a session");
    else if (json_int_or(about, "formatVersion", 0) != ARCHIVE_FORMAT_VERSION)
        error_set(err, ERR_INVALID, "this archive was made by a newer Vitrine; upgrade this one");
    else
        return json_incref(about);
    return NULL;
}

json_t *archive_read_about(int fd, struct bytes *notes, struct error *err) {
    AUTO_BYTES struct bytes steps = {.limit = STEPS_LIMIT};
    struct warc_file warc;
    if (notes)
        return read_package(fd, (struct wacz_file){NOTES_PATH, notes}, NULL, err);
    return read_package(fd, (struct wacz_file){ARCHIVE_STEPS_PATH, &steps}, &warc, err);
}

struct reading {
    struct archive_contents *contents;
    json_t *bodies; /* [record, size], by a response's digest or a script's URI */
    size_t kept_bytes;
    /* Of the present record. */
    const struct warc_record *record;
    int64_t offset;
    const json_t *metadata;
};

static const char *header_of(const struct reading *reading, const char *name) {
    return headers_find(reading->record->headers, name) ?: "";
}

static char *cut_of(const struct reading *reading) {
    const char *cut = json_text_at(reading->metadata, "cut");
    return cut ? memory_text(cut) : NULL;
}

static void remember_body(struct reading *reading, const char *key, struct archive_body body) {
    json_object_set_new(reading->bodies, key,
                        json_pack("[II]", (json_int_t)body.record, (json_int_t)body.size));
}

static bool recall_body(const struct reading *reading, const char *key, struct archive_body *out) {
    const json_t *found = json_object_get(reading->bodies, key);
    out->record = json_integer_value(json_array_get(found, 0));
    out->size = json_integer_value(json_array_get(found, 1));
    return found != NULL;
}

static json_t *read_http(struct reading *reading, struct span *line, struct archive_body *body) {
    struct span rest = reading->record->block;
    json_t *headers = headers_read(&rest, line);
    size_t head_len = reading->record->block.len - rest.len;
    reading->kept_bytes += head_len;
    *body = (struct archive_body){reading->offset, reading->record->block_size - (int64_t)head_len};
    return headers;
}

static char *clean_text(struct span text) {
    json_auto_t *clean = json_clean_span(text, KIB);
    return memory_text(json_string_value(clean));
}

static bool read_request(struct reading *reading) {
    struct archive_contents *contents = reading->contents;
    const json_t *metadata = reading->metadata;
    struct archive_exchange *exchange = MEMORY_PUSH(contents->exchanges, contents->exchange_count);
    struct span line = SPAN("");
    exchange->request_headers = read_http(reading, &line, &exchange->request_body);
    exchange->method = clean_text(span_cut(&line, ' '));
    exchange->url = memory_text(header_of(reading, "WARC-Target-URI"));
    exchange->position = json_int_or(metadata, "position", 0);
    exchange->time_ms = clock_parse(header_of(reading, "WARC-Date"));
    exchange->seq = json_int_or(metadata, "seq", 0);
    exchange->is_page = json_bool_or(metadata, "isPage", false);
    exchange->by_script = json_bool_or(metadata, "byScript", false);
    exchange->request_cut = cut_of(reading);
    TEXT_SET(exchange->resource, json_text_or(metadata, "resource", ""));
    TEXT_SET(exchange->error, json_text_or(metadata, "error", ""));
    TEXT_SET(exchange->from, json_text_or(metadata, "from", ""));
    return exchange->request_headers && exchange->time_ms >= 0 && strstr(exchange->url, "://");
}

static bool read_response(struct reading *reading, struct archive_exchange *exchange,
                          bool is_revisit) {
    const char *digest = header_of(reading, "WARC-Payload-Digest");
    struct span line = SPAN("");
    int64_t status = 0;
    if (!exchange || exchange->response_headers)
        return false;
    exchange->response_headers = read_http(reading, &line, &exchange->response_body);
    span_cut(&line, ' ');
    if (!text_to_number(span_cut(&line, ' '), 100, 999, &status))
        return false;
    exchange->status = (int)status;
    exchange->status_text = clean_text(line);
    exchange->response_cut = cut_of(reading);
    exchange->wait_ms = MAX(0, MIN(json_int_or(reading->metadata, "waitMs", 0), INT32_MAX));
    if (!is_revisit)
        remember_body(reading, digest, exchange->response_body);
    return recall_body(reading, digest, &exchange->response_body);
}

static bool read_resource(struct reading *reading, struct archive_exchange *socket) {
    struct archive_contents *contents = reading->contents;
    const char *uri = header_of(reading, "WARC-Target-URI");
    struct archive_body body = {reading->offset, reading->record->block_size};
    if (text_starts(uri, ARCHIVE_SCRIPT_URN)) {
        remember_body(reading, uri + strlen(ARCHIVE_SCRIPT_URN), body);
    } else if (text_starts(uri, ARCHIVE_CALL_URN)) {
        struct archive_call *call = MEMORY_PUSH(contents->calls, contents->call_count);
        *call = (struct archive_call){json_int_or(reading->metadata, "seq", 0), .arguments = body};
        return recall_body(reading, json_text_or(reading->metadata, "script", ""), &call->source);
    } else if (text_starts(uri, ARCHIVE_MESSAGE_URN) && socket) {
        *MEMORY_PUSH(socket->messages, socket->message_count) = (struct archive_message){
            json_int_or(reading->metadata, "position", 0),
            clock_parse(header_of(reading, "WARC-Date")),
            json_bool_or(reading->metadata, "sent", false),
            !text_equals(header_of(reading, "Content-Type"), "text/plain"), body};
    }
    return true;
}

static bool read_record(struct reading *reading) {
    struct archive_contents *contents = reading->contents;
    struct archive_exchange *last =
        contents->exchange_count ? &contents->exchanges[contents->exchange_count - 1] : NULL;
    const char *type = header_of(reading, "WARC-Type");
    json_auto_t *metadata = json_loads(header_of(reading, ARCHIVE_METADATA), 0, NULL);
    reading->metadata = metadata;
    reading->kept_bytes += reading->record->memory.len - reading->record->block.len;
    if (text_equals(type, "request"))
        return read_request(reading);
    if (text_has_word("response revisit", type))
        return read_response(reading, last, text_equals(type, "revisit"));
    return !text_equals(type, "resource") || read_resource(reading, last);
}

static bool read_records(struct archive_contents *contents, struct error *err) {
    json_auto_t *bodies = json_object();
    struct reading reading = {contents, .bodies = bodies};
    for (int count = 0; reading.offset < contents->warc.length; count++) {
        AUTO_WARC_RECORD struct warc_record record = {0};
        if (count == MAX_RECORDS || reading.kept_bytes > HEADS_LIMIT)
            return error_set(err, ERR_INVALID, "it has over %d records, or over 512 MiB of headers",
                             MAX_RECORDS);
        if (!warc_read(&contents->warc, reading.offset, WARC_HEAD_LIMIT, &record, err))
            return false;
        reading.record = &record;
        if (!read_record(&reading))
            return error_set(err, ERR_INVALID,
                             "the record at byte %lld is not as Vitrine writes it",
                             (long long)reading.offset);
        reading.offset = record.next;
    }
    return true;
}

bool archive_read(int fd, struct archive_contents *out, struct error *err) {
    AUTO_BYTES struct bytes steps = {.limit = STEPS_LIMIT};
    out->about = read_package(fd, (struct wacz_file){ARCHIVE_STEPS_PATH, &steps}, &out->warc, err);
    if (!out->about)
        return false;
    out->steps = json_array();
    for (struct span rest = bytes_span(&steps); rest.len;) {
        struct span line = span_cut(&rest, '\n');
        json_array_append_new(out->steps, json_loadb(line.data, line.len, 0, NULL));
    }
    return read_records(out, err) || is_unusable(err);
}

bool archive_read_body(const struct archive_contents *contents, const struct archive_body *body,
                       struct bytes *out, struct error *err) {
    AUTO_WARC_RECORD struct warc_record record = {0};
    if (body->size > (int64_t)ARCHIVE_BODY_LIMIT)
        return error_set(err, ERR_TOO_LARGE, "its body is larger than %zu MiB",
                         ARCHIVE_BODY_LIMIT / MIB);
    if (!body->size)
        return bytes_add(out, SPAN(""), err);
    if (!warc_read(&contents->warc, body->record, ARCHIVE_BODY_LIMIT + WARC_HEAD_LIMIT, &record,
                   err))
        return false;
    if ((int64_t)record.block.len < body->size)
        return error_set(err, ERR_INVALID, "the archive has changed while it was being read");
    return bytes_add(out, span_from(record.block, record.block.len - (size_t)body->size), err);
}

void archive_contents_clear(struct archive_contents *contents) {
    for (size_t i = 0; i < contents->exchange_count; i++) {
        struct archive_exchange *exchange = &contents->exchanges[i];
        void *owned[] = {exchange->method,       exchange->url,         exchange->request_cut,
                         exchange->response_cut, exchange->status_text, exchange->messages};
        for (size_t j = 0; j < COUNT(owned); j++)
            free(owned[j]);
        json_decref(exchange->request_headers);
        json_decref(exchange->response_headers);
    }
    free(contents->exchanges);
    free(contents->calls);
    json_decref(contents->about);
    json_decref(contents->steps);
    *contents = (struct archive_contents){0};
}
