#include "orchestrator/server/api/rest/record_routes.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "orchestrator/http/send_file.h"
#include "orchestrator/server/api/send_log.h"
#include "orchestrator/server/api/send_output.h"
#include "orchestrator/store/record.h"

#define MAX_CHILDREN 32
#define ATTACHMENT "Content-Disposition: attachment; filename="

struct record_routes {
    struct records *records;
    struct evidence_reader *reader;
    size_t children; /* that stream logs and archives */
};

struct sending;
/* Answers the request with the open evidence, or returns false to answer it with the error. */
typedef bool send_fn(struct request *request, struct sending *sending, struct error *err);

/* It lasts as long as its request. */
struct sending {
    struct record_routes *self;
    struct request *request;
    send_fn *send;
    struct evidence *evidence;
};

static void on_evidence_open(void *user, const struct error *failure) {
    struct sending *sending = user;
    struct request *request = sending->request;
    struct error err;
    if (failure || !sending->send(request, sending, &err))
        http_reply_error(request, failure ?: &err);
}

static void on_abandoned(void *user) {
    evidence_abandon(((struct sending *)user)->evidence);
}

static void on_release(void *user) {
    AUTO_FREE struct sending *sending = user;
    evidence_close(sending->evidence);
}

static struct sending *sending_new(struct record_routes *self, struct request *request,
                                   send_fn *send) {
    struct sending *sending = memory_new(sizeof *sending);
    *sending = (struct sending){self, request, send, NULL};
    request->on_abandoned = on_abandoned;
    request->on_release = on_release;
    request->abandoned_user = request->release_user = sending;
    return sending;
}

/* Returns true, because the request is answered from here on. */
static bool serve(struct record_routes *self, struct request *request, enum evidence_part part,
                  send_fn *send) {
    struct sending *sending = sending_new(self, request, send);
    sending->evidence = evidence_open(self->reader, request->principal, request->params[0], part,
                                      request->params[1], on_evidence_open, sending);
    return true;
}

/* Only the routes that agents may use are limited, so that agents can crowd out no export. */
static bool check_room(const struct record_routes *self, struct error *err) {
    return self->children < MAX_CHILDREN ||
           error_set(err, ERR_LIMIT, "the server is sending %d logs and archives; try again",
                     MAX_CHILDREN);
}

static bool send_converted(struct sending *sending, const char *verb, const json_t *order,
                           const char *headers, struct error *err) {
    return send_output(sending->request, &sending->self->children, verb, order,
                       sending->evidence->fd, headers, err);
}

static bool send_actions(struct request *request, struct sending *sending, struct error *err) {
    bool follows = span_contains(span_of(http_header(request, "accept")), "text/event-stream");
    int64_t after = 0;
    if (!send_log_position(request, &after, err))
        return false;
    send_log(request, take_fd(&sending->evidence->fd), after,
             follows ? sending->self->records : NULL);
    return true;
}

/* The position is checked first, so that a refused request leaves no viewing in the audit log. */
static bool get_actions(void *self, struct request *request, struct error *err) {
    return send_log_position(request, &(int64_t){0}, err) &&
           serve(self, request, EVIDENCE_LOG, send_actions);
}

static bool send_logs(struct request *request, struct sending *sending, struct error *err) {
    json_auto_t *order = json_pack("{ss}", "id", request->params[0]);
    return check_room(sending->self, err) &&
           send_converted(sending, "logs", order, "Content-Type: application/json\r\n", err);
}

static bool get_logs(void *self, struct request *request, struct error *err) {
    return check_room(self, err) && serve(self, request, EVIDENCE_LOG, send_logs);
}

static bool send_downloads(struct request *request, struct sending *sending, struct error *err) {
    AUTO_FREE char *headers =
        memory_format("Content-Type: application/zip\r\n" ATTACHMENT "\"%s-downloads.zip\"\r\n",
                      request->params[0]);
    return check_room(sending->self, err) &&
           send_converted(sending, "downloads", sending->evidence->about, headers, err);
}

static bool get_downloads(void *self, struct request *request, struct error *err) {
    return check_room(self, err) && serve(self, request, EVIDENCE_DOWNLOADS, send_downloads);
}

static bool send_video(struct request *request, struct sending *sending, struct error *err) {
    return send_file(request, take_fd(&sending->evidence->fd), "Content-Type: video/mp4\r\n", err);
}

static bool get_video(void *self, struct request *request, struct error *err) {
    (void)err;
    return serve(self, request, EVIDENCE_VIDEO, send_video);
}

/* Whatever an archive holds goes as an attachment or as plain text, so it never runs in this
 * origin. */
#define INERT "Content-Security-Policy: sandbox\r\nContent-Type: "

static const struct archive_format {
    const char *name, *type, *extension;
} archive_formats[] = {{"wacz", "application/wacz", "wacz"},
                       {"har", "application/json", "har"},
                       {"notes", "application/x-ndjson", NULL},
                       {"entry", "text/plain; charset=utf-8", NULL}};

static const struct archive_format *format_of(const struct request *request, int64_t *seq,
                                              struct error *err) {
    const char *name = json_text_or(request->query, "format", "wacz");
    bool has_seq = text_to_number(span_of(json_text_at(request->query, "seq")), 1, INT64_MAX, seq);
    for (size_t i = 0; i < COUNT(archive_formats); i++)
        if (text_equals(name, archive_formats[i].name) && has_seq == text_equals(name, "entry"))
            return &archive_formats[i];
    error_set(
        err, ERR_INVALID,
        "format: must be wacz, har, notes, or entry together with the number of an entry as seq");
    return NULL;
}

static bool send_archive(struct request *request, struct sending *sending, struct error *err) {
    int64_t seq = 0;
    const struct archive_format *format = format_of(request, &seq, err);
    AUTO_FREE char *headers =
        format->extension ? memory_format(INERT "%s\r\n" ATTACHMENT "\"%s.%s\"\r\n", format->type,
                                          request->params[0], format->extension)
                          : memory_format(INERT "%s\r\n", format->type);
    if (format == archive_formats)
        return send_file(request, take_fd(&sending->evidence->fd), headers, err);
    json_auto_t *order = json_pack("{sI}", "seq", (json_int_t)seq);
    return check_room(sending->self, err) &&
           send_converted(sending, format->name, order, headers, err);
}

static bool get_archive(void *self, struct request *request, struct error *err) {
    return format_of(request, &(int64_t){0}, err) &&
           serve(self, request, EVIDENCE_ARCHIVE, send_archive);
}

static void on_found_to_list(void *user, json_t *session, const struct error *failure) {
    const json_t *record = json_at(session, "record");
    struct error err;
    if (failure || !record_check_not_erased(record, &err) || !record_check_not_lost(record, &err))
        http_reply_error(user, failure ?: &err);
    else
        http_reply_json(user, 200, json_incref(json_at(record, "files")) ?: json_array());
}

static bool list_files(void *user, struct request *request, struct error *err) {
    (void)err;
    const struct record_routes *self = user;
    records_find(self->records, request->principal, request->params[0], RECORDS_WITH_USAGE,
                 on_found_to_list, request);
    return true;
}

/* It goes as an attachment of no type, so that a page which an agent downloaded never renders. */
static bool send_kept_file(struct request *request, struct sending *sending, struct error *err) {
    const json_t *file = sending->evidence->about;
    AUTO_BYTES struct bytes name = {.limit = 4 * KIB};
    if (!url_encode(json_span(json_at(file, "name")), &name, err))
        return false;
    AUTO_FREE char *headers = memory_format(
        "Content-Type: application/octet-stream\r\nContent-Security-Policy: sandbox\r\n" ATTACHMENT
        "\"%s\"; filename*=UTF-8''%s\r\n",
        strrchr(json_text_at(file, "path"), '/') + 1, bytes_span(&name).data);
    return send_file(request, take_fd(&sending->evidence->fd), headers, err);
}

static bool get_file(void *self, struct request *request, struct error *err) {
    (void)err;
    return serve(self, request, EVIDENCE_FILE, send_kept_file);
}

static bool send_report(struct request *request, struct sending *sending, struct error *err) {
    (void)err;
    http_reply_json(request, 200, json_incref(sending->evidence->about));
    return true;
}

static bool verify(void *self, struct request *request, struct error *err) {
    (void)err;
    return serve(self, request, EVIDENCE_REPORT, send_report);
}

static bool send_bundle(struct request *request, struct sending *sending, struct error *err) {
    (void)request;
    const json_t *order = sending->evidence->about, *ids = json_at(order, "ids");
    AUTO_FREE char *headers = memory_format(
        "Content-Type: application/zip\r\n" ATTACHMENT "\"%s.zip\"\r\n",
        json_array_size(ids) > 1 ? "vitrine-sessions" : json_string_value(json_array_get(ids, 0)));
    return send_converted(sending, "pack", order, headers, err);
}

static bool get_evidence(void *self, struct request *request, struct error *err) {
    (void)err;
    return serve(self, request, EVIDENCE_BUNDLE, send_bundle);
}

static bool export(void *user, struct request *request, struct error *err) {
    static const struct schema id = {.type = SCHEMA_TEXT, .max = 128};
    static const struct schema filter = {.type = SCHEMA_TEXT, .max = 8192};
    static const struct schema fields[] = {
        {.key = "ids",
         .type = SCHEMA_LIST,
         .required = true,
         .item = &id,
         .max = EVIDENCE_MAX_EXPORTED},
        {.key = "query", .type = SCHEMA_MAP, .item = &filter, .max = 32},
        {0},
    };
    struct record_routes *self = user;
    json_auto_t *body = http_read_json(request, fields, err);
    if (!body)
        return false;
    struct sending *sending = sending_new(self, request, send_bundle);
    sending->evidence = evidence_open_bundle(self->reader, request->principal, json_at(body, "ids"),
                                             json_at(body, "query"), on_evidence_open, sending);
    return true;
}

#define LINKED (ROUTE_SESSION | ROUTE_CONSOLE_LINK)

static const struct route routes[] = {
    {"GET", "/v1/sessions/*/actions", EVERYONE, get_actions, ROUTE_SESSION, NULL},
    {"GET", "/v1/sessions/*/logs", EVERYONE, get_logs, ROUTE_SESSION, NULL},
    {"GET", "/v1/sessions/*/downloads", EVERYONE, get_downloads, ROUTE_SESSION, NULL},
    {"GET", "/v1/sessions/*/video", EVERYONE, get_video, LINKED, NULL},
    {"GET", "/v1/sessions/*/archive", EVERYONE, get_archive, LINKED, NULL},
    {"GET", "/v1/sessions/*/files", EVERYONE, list_files, ROUTE_SESSION, NULL},
    {"GET", "/v1/sessions/*/files/*", EVERYONE, get_file, LINKED, NULL},
    {"GET", "/v1/sessions/*/verify", STAFF, verify, ROUTE_SESSION, NULL},
    {"GET", "/v1/sessions/*/evidence", RECORD_KEEPERS, get_evidence, LINKED, NULL},
    {"POST", "/v1/exports", RECORD_KEEPERS, export, 0, NULL},
    {0},
};

void record_routes_add(struct router *router, struct records *records,
                       struct evidence_reader *reader) {
    struct record_routes *self = memory_new(sizeof *self);
    *self = (struct record_routes){.records = records, .reader = reader};
    router_add(router, routes, self);
}
