#include "orchestrator/session/refusals.h"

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
    bool refused;
    char *text;
    char request_id[CDP_ID_SIZE];
};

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
    struct fault fault = {.place.port = port, .kind = AT_GATE, .refused = is_refused};
    span_copy(host, fault.place.host, sizeof fault.place.host);
    remember(refusals, fault, text);
}

void refusals_note_request(struct refusals *refusals, const char *url, const char *request_id,
                           const char *text) {
    struct fault fault = {place_of_url(span_of(url)), IN_BROWSER, .refused = true};
    TEXT_SET(fault.request_id, request_id);
    remember(refusals, fault, text);
}

void refusals_note_file(struct refusals *refusals, const char *text) {
    remember(refusals, (struct fault){.kind = OF_FILE, .refused = true}, text);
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
    return n < REMEMBERED_FAULTS && n < refusals->fault_count
               ? &refusals->faults[(refusals->fault_count - 1 - n) % REMEMBERED_FAULTS]
               : NULL;
}

/* The request's own fault, else the newest at its host. A client that does not watch requests gets
 * the newest of all, whose text names its host. */
static const struct fault *find_fault(const struct refusals *refusals, struct span id,
                                      enum fault_kind kind) {
    const struct request *request = NULL;
    const struct fault *fault;
    for (size_t i = 0; (fault = nth_newest(refusals, i)); i++)
        if (fault->request_id[0] && cdp_string_equals(id, fault->request_id))
            return fault;
    for (size_t i = 1; !request && i <= REMEMBERED_REQUESTS && i <= refusals->request_count; i++) {
        request = &refusals->requests[(refusals->request_count - i) % REMEMBERED_REQUESTS];
        request = cdp_string_equals(id, request->id) ? request : NULL;
    }
    for (size_t i = 0; (fault = nth_newest(refusals, i)); i++)
        if (fault->kind == kind && !fault->request_id[0] &&
            (!request || request->place_hash == place_hash(&fault->place)))
            return fault;
    return NULL;
}

/* Puts `text` in the place of `old`, which lies within one of the strings of `body`. */
static void splice(struct span *body, struct span old, const char *text, struct bytes *scratch) {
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
    const char *at =
        span_starts(string, "\"") ? memmem(string.data, string.len, start, strlen(start)) : NULL;
    return (struct span){at, at ? (size_t)(string.data + string.len - 1 - at) : 0};
}

static void explain_error(struct refusals *refusals, struct span *body, const char *path,
                          const char *id_path, struct bytes *scratch) {
    struct span code = tail_from(*body, path, "net::ERR_");
    bool at_gate = span_equals(code, "net::ERR_SOCKS_CONNECTION_FAILED") ||
                   span_equals(code, "net::ERR_UNEXPECTED_PROXY_AUTH");
    const struct fault *fault =
        at_gate || span_starts(code, "net::ERR_BLOCKED_BY_CLIENT")
            ? find_fault(refusals, cdp_find(*body, id_path), at_gate ? AT_GATE : IN_BROWSER)
            : NULL;
    if (code.data && !span_equals(code, "net::ERR_ABORTED"))
        set_latest(refusals, fault);
    if (fault)
        splice(body, code, fault->text, scratch);
}

static void add_reason(struct span *body, const char *at, const struct fault *fault,
                       struct bytes *scratch) {
    AUTO_FREE char *text = memory_format(": %s", fault->text);
    splice(body, (struct span){at, 0}, text, scratch);
}

static const struct fault *recent_fault(const struct refusals *refusals) {
    return clock_steady_ms() - refusals->latest_steady_ms < RECENT_MS ? refusals->latest : NULL;
}

/* A script is never told why its fetch failed, and its exception does not say which fetch it was.
 * It comes right after the failure, though. */
static void explain_exception(const struct refusals *refusals, struct span *body,
                              struct bytes *scratch) {
    static const char failed[] = "TypeError: Failed to fetch";
    struct span text = recent_fault(refusals)
                           ? tail_from(*body, "exceptionDetails.exception.description", failed)
                           : (struct span){0};
    if (text.data)
        add_reason(body, text.data + strlen(failed), recent_fault(refusals), scratch);
}

/* Where the gate had to hear the browser out first, the browser sees only a closed connection. */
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
        splice(body, code, recent_fault(refusals)->text, scratch);
}

void refusals_explain(struct refusals *refusals, const char *method, struct cdp_message *message,
                      struct bytes *scratch) {
    struct span *params = &message->params, *result = &message->result;
    if (text_equals(method, "Network.requestWillBeSent"))
        note_request(refusals, cdp_find(*params, "requestId"), cdp_find(*params, "request.url"));
    else if (text_equals(method, "Network.webSocketCreated"))
        note_request(refusals, cdp_find(*params, "requestId"), cdp_find(*params, "url"));
    else if (!refusals->fault_count)
        return;
    else if (text_equals(method, "Network.loadingFailed"))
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

json_t *refusals_list(const struct refusals *refusals) {
    json_t *list = json_array();
    const struct fault *fault;
    for (size_t i = 0; (fault = nth_newest(refusals, i)); i++)
        if (fault->refused)
            json_array_insert_new(list, 0,
                                  json_pack("{so si so}", "host", json_clean(fault->place.host),
                                            "port", fault->place.port, "message",
                                            json_clean(fault->text)));
    return list;
}

struct refusals *refusals_new(void) {
    return memory_new(sizeof(struct refusals));
}

void refusals_free(struct refusals *refusals) {
    for (size_t i = 0; i < REMEMBERED_FAULTS; i++)
        free(refusals->faults[i].text);
    free(refusals);
}
