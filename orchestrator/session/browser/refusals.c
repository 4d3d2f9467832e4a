#include "orchestrator/session/browser/refusals.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/net/host.h"

#define REMEMBERED_FAULTS 64
#define REMEMBERED_REQUESTS 256
#define RECENT_MS 2000

struct place {
    char host[HOST_NAME_SIZE];
    int port;
};

enum fault_kind { AT_GATE, IN_BROWSER, OF_FILE };

struct fault {
    struct place place;
    enum fault_kind kind;
    bool is_refused; /* otherwise it was allowed, and failed */
    char *text;
    char request_id[CDP_ID_SIZE];
};

/* A request that a client has heard of. */
struct request {
    char id[CDP_ID_SIZE];
    uint64_t place_hash;
};

struct refusals {
    struct fault faults[REMEMBERED_FAULTS];
    struct request requests[REMEMBERED_REQUESTS];
    size_t fault_count, request_count; /* of all time; the arrays are rings */
    const struct fault *latest;        /* why the last request failed, if that is known */
    int64_t latest_steady_ms;
    int64_t refused_requests;
};

static uint64_t place_hash(const struct place *place) {
    uint64_t hash = (uint64_t)place->port;
    for (const char *c = place->host; *c; c++)
        hash = (hash ^ (unsigned char)*c) * UINT64_C(0x100000001b3);
    return hash;
}

static struct place place_of_url(struct span text) {
    struct url url = url_split(text);
    struct place place = {.port = url_port(&url)};
    struct host host;
    struct error err;
    if (host_parse(url.host, &host, &err))
        TEXT_SET(place.host, host.name);
    return place;
}

static void set_latest(struct refusals *refusals, const struct fault *fault) {
    refusals->latest = fault;
    refusals->latest_steady_ms = clock_steady_ms();
}

static void remember(struct refusals *refusals, struct fault fault, const char *text) {
    struct fault *slot = &refusals->faults[refusals->fault_count++ % REMEMBERED_FAULTS];
    free(slot->text);
    *slot = fault;
    slot->text = memory_text(text);
    set_latest(refusals, fault.kind == OF_FILE ? NULL : slot);
}

void refusals_note_connection(struct refusals *refusals, struct span host, int port,
                              bool is_refused, const char *text) {
    struct fault fault = {.place.port = port, .kind = AT_GATE, .is_refused = is_refused};
    span_copy(host, fault.place.host, sizeof fault.place.host);
    remember(refusals, fault, text);
}

void refusals_note_request(struct refusals *refusals, const char *url, const char *network_id,
                           const char *reason) {
    AUTO_FREE char *text = memory_format(REFUSALS_BLOCKED_ERROR " (Vitrine: %s)", reason);
    struct fault fault = {place_of_url(span_of(url)), IN_BROWSER, .is_refused = true};
    TEXT_SET(fault.request_id, network_id);
    remember(refusals, fault, text);
    refusals->refused_requests++;
}

int64_t refusals_count_requests(const struct refusals *refusals) {
    return refusals->refused_requests;
}

void refusals_note_file(struct refusals *refusals, const char *text) {
    remember(refusals, (struct fault){.kind = OF_FILE, .is_refused = true}, text);
}

/* Only the start of the URL is read, which is never escaped. */
static void note_request(struct refusals *refusals, struct span id, struct span url) {
    struct request *request = &refusals->requests[refusals->request_count++ % REMEMBERED_REQUESTS];
    struct place place = {0};
    if (url.len > 2)
        place = place_of_url((struct span){url.data + 1, url.len < KIB ? url.len - 2 : KIB - 2});
    cdp_string(id, request->id, sizeof request->id);
    request->place_hash = place_hash(&place);
}

static const struct fault *nth_newest(const struct refusals *refusals, size_t n) {
    if (n >= REMEMBERED_FAULTS || n >= refusals->fault_count)
        return NULL;
    return &refusals->faults[(refusals->fault_count - 1 - n) % REMEMBERED_FAULTS];
}

static const struct request *find_request(const struct refusals *refusals, struct span id) {
    for (size_t age = 1; age <= REMEMBERED_REQUESTS && age <= refusals->request_count; age++) {
        const struct request *request =
            &refusals->requests[(refusals->request_count - age) % REMEMBERED_REQUESTS];
        if (cdp_string_equals(id, request->id))
            return request;
    }
    return NULL;
}

/* Finds the request's own fault, or else the newest at its host. A client that does not watch
 * requests gets the newest of all, whose text names its host. */
static const struct fault *find_fault(const struct refusals *refusals, struct span id,
                                      enum fault_kind kind) {
    const struct fault *fault;
    for (size_t i = 0; (fault = nth_newest(refusals, i)); i++)
        if (fault->request_id[0] && cdp_string_equals(id, fault->request_id))
            return fault;
    const struct request *request = find_request(refusals, id);
    for (size_t i = 0; (fault = nth_newest(refusals, i)); i++) {
        if (fault->kind != kind || fault->request_id[0])
            continue;
        if (!request || request->place_hash == place_hash(&fault->place))
            return fault;
    }
    return NULL;
}

/* Puts `text` in the place of `old`, which lies within one of the strings of `body`. */
static void replace_span(struct span *body, struct span old, const char *text,
                         struct bytes *scratch) {
    json_auto_t *clean = json_clean(text);
    AUTO_FREE char *quoted = json_compact(clean);
    size_t before = (size_t)(old.data - body->data);
    struct error err;
    AUTO_BYTES struct bytes out = {.limit = scratch->limit}; /* `body` may be in `scratch` */
    if (!bytes_append(&out, body->data, before, &err) ||
        !bytes_append(&out, quoted + 1, strlen(quoted) - 2, &err) ||
        !bytes_add(&out, span_from(*body, before + old.len), &err))
        return;
    struct bytes unused = *scratch;
    *scratch = out;
    out = unused;
    *body = bytes_span(scratch);
}

/* The last part of the string at `path`, from `start` on; absent if it has none. */
static struct span tail_from(struct span body, const char *path, const char *start) {
    struct span string = cdp_find(body, path);
    if (!span_starts(string, "\""))
        return (struct span){0};
    const char *at = memmem(string.data, string.len, start, strlen(start));
    return (struct span){at, at ? (size_t)(string.data + string.len - 1 - at) : 0};
}

static void explain_error(struct refusals *refusals, struct span *body, const char *path,
                          const char *id_path, struct bytes *scratch) {
    struct span code = tail_from(*body, path, "net::ERR_");
    if (!code.data || span_equals(code, "net::ERR_ABORTED"))
        return;
    const struct fault *fault = NULL;
    if (span_equals(code, "net::ERR_SOCKS_CONNECTION_FAILED") ||
        span_equals(code, "net::ERR_UNEXPECTED_PROXY_AUTH"))
        fault = find_fault(refusals, cdp_find(*body, id_path), AT_GATE);
    else if (span_starts(code, REFUSALS_BLOCKED_ERROR))
        fault = find_fault(refusals, cdp_find(*body, id_path), IN_BROWSER);
    set_latest(refusals, fault);
    if (fault)
        replace_span(body, code, fault->text, scratch);
}

static void add_reason(struct span *body, const char *at, const struct fault *fault,
                       struct bytes *scratch) {
    AUTO_FREE char *text = memory_format(": %s", fault->text);
    replace_span(body, (struct span){at, 0}, text, scratch);
}

static const struct fault *recent_fault(const struct refusals *refusals) {
    return clock_steady_ms() - refusals->latest_steady_ms < RECENT_MS ? refusals->latest : NULL;
}

/* A script is never told why its fetch failed, and its exception does not say which fetch it was.
 * The exception comes right after the failure, though, so it gets the latest fault. */
static void explain_exception(const struct refusals *refusals, struct span *body,
                              struct bytes *scratch) {
    static const char failed[] = "TypeError: Failed to fetch";
    const struct fault *fault = recent_fault(refusals);
    if (!fault)
        return;
    struct span text = tail_from(*body, "exceptionDetails.exception.description", failed);
    if (text.data)
        add_reason(body, text.data + strlen(failed), fault, scratch);
}

/* If the gate had to read the handshake before it could refuse, the browser sees only a closed
 * connection. */
static void explain_websocket(const struct refusals *refusals, struct span *body,
                              struct bytes *scratch) {
    const struct fault *fault = find_fault(refusals, cdp_find(*body, "requestId"), AT_GATE);
    struct span text = tail_from(*body, "errorMessage", "");
    if (fault && fault == recent_fault(refusals) && text.data)
        add_reason(body, text.data + text.len, fault, scratch);
}

static void explain_load(const struct refusals *refusals, struct span *body,
                         struct bytes *scratch) {
    struct span code = tail_from(*body, "resource.netErrorName", "net::ERR_");
    if (recent_fault(refusals) &&
        (span_equals(code, "net::ERR_FAILED") || span_contains(code, "SOCKS")))
        replace_span(body, code, recent_fault(refusals)->text, scratch);
}

static void explain(struct refusals *refusals, const char *method, struct cdp_message *message,
                    struct bytes *scratch) {
    struct span *params = &message->params, *result = &message->result;
    if (text_equals(method, "Network.loadingFailed"))
        explain_error(refusals, params, "errorText", "requestId", scratch);
    else if (text_equals(method, "Log.entryAdded"))
        explain_error(refusals, params, "entry.text", "entry.networkRequestId", scratch);
    else if (text_equals(method, "Page.navigate"))
        explain_error(refusals, result, "errorText", "loaderId", scratch);
    else if (text_equals(method, "Network.loadNetworkResource"))
        explain_load(refusals, result, scratch);
    else if (text_equals(method, "Network.webSocketFrameError"))
        explain_websocket(refusals, params, scratch);
    else if (text_equals(method, "Runtime.exceptionThrown"))
        explain_exception(refusals, params, scratch);
    else if (text_has_word("Runtime.evaluate Runtime.callFunctionOn Runtime.awaitPromise", method))
        explain_exception(refusals, result, scratch);
}

static bool filter(void *user, const char *method, struct cdp_message *message,
                   struct bytes *scratch) {
    struct refusals *refusals = user;
    struct span params = message->params;
    if (text_equals(method, "Network.requestWillBeSent"))
        note_request(refusals, cdp_find(params, "requestId"), cdp_find(params, "request.url"));
    else if (text_equals(method, "Network.webSocketCreated"))
        note_request(refusals, cdp_find(params, "requestId"), cdp_find(params, "url"));
    else if (refusals->fault_count)
        explain(refusals, method, message, scratch);
    return true;
}

json_t *refusals_list(const struct refusals *refusals) {
    json_t *list = json_array();
    const struct fault *fault;
    for (size_t i = 0; (fault = nth_newest(refusals, i)); i++)
        if (fault->is_refused)
            json_array_insert_new(list, 0,
                                  json_pack("{so si so}", "host", json_clean(fault->place.host),
                                            "port", fault->place.port, "message",
                                            json_clean(fault->text)));
    return list;
}

static void on_request_refused(void *user, const struct paused_request *paused,
                               const struct request_refusal *refusal) {
    refusals_note_request(user, paused->url, paused->network_id, refusal->reason);
}

struct refusals *refusals_new(struct interceptor *interceptor) {
    static const struct interceptor_events events = {.on_refused = on_request_refused};
    struct refusals *refusals = memory_new(sizeof *refusals);
    interceptor_subscribe(interceptor, &events, refusals);
    return refusals;
}

static void destroy(void *user) {
    struct refusals *refusals = user;
    for (size_t i = 0; i < REMEMBERED_FAULTS; i++)
        free(refusals->faults[i].text);
    free(refusals);
}

const struct part refusals_part = {.free = destroy};
const struct command_handler refusals_commands = {.filter = filter};
