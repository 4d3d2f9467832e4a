#include "orchestrator/learning/past_session.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/url.h"
#include "recorder/archive/archive_reader.h"
#include "recorder/evidence/bag.h"
#include "recorder/log/action_log.h"
#include "recorder/log/narrate.h"

struct reading {
    int folder, archive_fd;
    struct request_rules *rules;
    const struct past_events *events;
    void *user;
    json_t *addresses; /* by host and port, of the connections that were allowed */
    struct archive_contents archive;
    json_t *exchanges; /* their indexes, by seq; NULL until a write needs the archive */
    struct error failure;
};

static void open_archive(struct reading *reading) {
    struct error err;
    reading->exchanges = json_object();
    reading->archive_fd = file_open(reading->folder, BAG_ARCHIVE, O_RDONLY, &err);
    if (reading->archive_fd < 0 ? err.kind != ERR_NOT_FOUND
                                : !archive_read(reading->archive_fd, &reading->archive, &err))
        reading->failure = err;
    for (size_t i = 0; !reading->failure.kind && i < reading->archive.exchange_count; i++) {
        AUTO_FREE char *seq = memory_format("%lld", (long long)reading->archive.exchanges[i].seq);
        json_object_set_new(reading->exchanges, seq, json_integer((json_int_t)i));
    }
}

static void add_archived_content(struct reading *reading, const json_t *entry, json_t *request) {
    if (!reading->exchanges)
        open_archive(reading);
    AUTO_FREE char *seq = memory_format("%lld", (long long)json_int_or(entry, "seq", -1));
    const json_t *found = json_object_get(reading->exchanges, seq);
    AUTO_BYTES struct bytes body = {.limit = ARCHIVE_BODY_LIMIT + 1};
    struct error err;
    json_put(request, "hasPostData", json_true());
    if (!found)
        return;
    const struct archive_exchange *exchange =
        &reading->archive.exchanges[json_integer_value(found)];
    size_t index;
    json_t *header;
    json_array_foreach (exchange->request_headers, index, header)
        json_object_set(json_at(request, "headers"), json_text_at(header, "name"),
                        json_at(header, "value"));
    if (archive_read_body(&reading->archive, &exchange->request_body, &body, &err))
        json_put(request, "postDataEntries",
                 json_pack("[{so}]", "bytes", json_base64(bytes_span(&body).data, body.len)));
}

/* A request that failed on its way counts too, since the policy did let it through. */
static bool was_allowed(const struct past_request *request) {
    const char *error = json_text_or(request->entry, "error", "");
    if (narrate_is_refusal(request->entry))
        return false;
    return json_at(request->entry, "status") || (request->addresses && !strstr(error, "BLOCKED") &&
                                                 !strstr(error, "SOCKS") && !request->is_websocket);
}

static void judge_and_report(struct reading *reading, struct past_request *request) {
    struct error err;
    request->request =
        json_pack("{ss ss s{}}", "method", request->method, "url", request->url, "headers");
    if (!url_method_reads(request->method))
        add_archived_content(reading, request->entry, request->request);
    request_body_read(request->request, &request->body, &err);
    if (request->is_websocket)
        request->verdict = request_rules_judge_websocket(reading->rules, &request->host,
                                                         request->port, span_of(request->url));
    else
        request->verdict = request_rules_judge(reading->rules, request->request, &request->body);
    reading->events->on_request(reading->user, request);
    request_body_clear(&request->body);
    json_decref(request->request);
}

static void read_request(struct reading *reading, const json_t *entry) {
    struct past_request request = {entry, json_text_or(entry, "method", ""),
                                   .url = json_text_or(entry, "url", "")};
    request.port = host_parse_url(span_of(request.url), &request.host);
    request.is_websocket = text_starts(request.url, "ws");
    if (!request.port)
        return;
    request.addresses =
        json_object_get(reading->addresses, host_format(&request.host, request.port).text);
    if (!was_allowed(&request))
        return;
    if (!json_at(entry, "supplied") && !text_equals(json_text_at(entry, "from"), "serviceWorker"))
        judge_and_report(reading, &request);
    for (int rule;
         json_at(entry, "status") &&
         (rule = request_rules_find_waiting(reading->rules, &request.host, request.port)) >= 0;)
        request_rules_wake(reading->rules, rule);
}

static void read_connection(struct reading *reading, const json_t *entry) {
    struct host host;
    struct error err;
    if (host_parse(json_span(json_at(entry, "host")), &host, &err))
        json_object_set(reading->addresses,
                        host_format(&host, (int)json_int_or(entry, "port", 0)).text,
                        json_at(entry, "addresses"));
}

static void on_line(void *user, struct span line) {
    struct reading *reading = user;
    if (action_line_is(line, "command"))
        return; /* most lines, so they are not parsed */
    json_auto_t *entry = json_loadb(line.data, line.len, 0, NULL);
    const char *type = json_text_or(entry, "type", "");
    bool is_allowed = text_equals(json_text_at(entry, "verdict"), "allow");
    if (text_equals(type, "request"))
        read_request(reading, entry);
    else if (is_allowed && text_equals(type, "egress"))
        read_connection(reading, entry);
    else if (is_allowed && text_has_word("download upload", type))
        reading->events->on_file(reading->user, entry);
}

static bool read_log(struct reading *reading, struct error *err) {
    __attribute__((cleanup(action_chain_clear))) struct action_chain chain;
    action_chain_init(&chain);
    chain.on_line = on_line;
    chain.user = reading;
    AUTO_FD int log = file_open(reading->folder, BAG_ACTIONS, O_RDONLY, err);
    if (log < 0 || !action_chain_read(&chain, log, err))
        return false;
    *err = reading->failure;
    return !reading->failure.kind;
}

bool past_session_read(int sessions_fd, const char *id, const struct policy *policy,
                       const struct past_events *events, void *user, struct error *err) {
    AUTO_FD int folder = file_open(sessions_fd, id, O_RDONLY | O_DIRECTORY, err);
    struct reading reading = {folder, -1, .events = events, .user = user,
                              .addresses = json_object()};
    reading.rules = folder < 0 ? NULL : request_rules_new(&policy->requests, err);
    bool ok = reading.rules && read_log(&reading, err);
    request_rules_free(reading.rules);
    archive_contents_clear(&reading.archive);
    drop_fd(&reading.archive_fd);
    json_decref(reading.exchanges);
    json_decref(reading.addresses);
    return ok || error_prefix(err, "the session %s", id);
}
