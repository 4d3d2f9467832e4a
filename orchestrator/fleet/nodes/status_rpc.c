#include "orchestrator/fleet/nodes/status_rpc.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/s3/s3.h"
#include "orchestrator/store/cluster.h"

#define TICKET_MS 5000

static struct digest mac_of(const struct node *self, const char *what, const char *name,
                            struct span nonce, struct span content) {
    AUTO_FREE char *purpose = memory_format("%s %s %.*s", what, name, (int)nonce.len, nonce.data);
    return node_mac(self, purpose, content);
}

/* A ticket has a time on the steady clock, and one on the wall clock, because the steady clock
 * starts anew with the machine. */
static bool is_fresh(struct span ticket) {
    int64_t steady = clock_steady_ms(), wall = clock_wall_ms(), issued;
    return text_to_number(span_cut(&ticket, '.'), steady - TICKET_MS, steady, &issued) &&
           text_to_number(ticket, wall - TICKET_MS, wall, &issued);
}

char *status_rpc_answer(const struct node *self, const char *call, json_t *(*live)(void *user),
                        void *user, struct digest *mac, struct error *err) {
    struct span rest = span_of(call);
    struct span nonce = span_cut(&rest, ' ');
    struct span ticket = span_cut(&rest, ' ');
    struct span known = span_cut(&rest, ' ');
    struct span signed_part = {call, strlen(call) - rest.len};
    if (!rest.len ||
        !crypto_text_equals(rest.data, mac_of(self, "call", self->name, nonce, signed_part).hex)) {
        error_set(err, ERR_DENIED, CLUSTER_NOT_A_NODE);
        return NULL;
    }
    json_auto_t *answer = json_pack(
        "{so}", "ticket",
        json_sprintf("%lld.%lld", (long long)clock_steady_ms(), (long long)clock_wall_ms()));
    if (is_fresh(ticket)) {
        json_auto_t *status = live(user);
        AUTO_FREE char *text = json_compact(status);
        struct digest digest = crypto_digest(span_of(text));
        json_put(answer, "digest", json_string(digest.hex));
        if (!span_equals(known, digest.hex))
            json_object_set(answer, "live", status);
    }
    char *body = json_compact(answer);
    *mac = mac_of(self, "answer", self->name, nonce, span_of(body));
    return body;
}

struct call {
    const struct node *self;
    const char *name, *address, *known;
    int64_t until_steady_ms;
};

static size_t collect(char *data, size_t size, size_t count, void *body) {
    struct error too_large;
    return bytes_append(body, data, size * count, &too_large) ? size * count : 0;
}

static bool fetch(const struct call *call, char *header, struct bytes *body, struct digest *mac,
                  struct error *err) {
    const struct libcurl *curl = &call->self->bucket->curl;
    AUTO_FREE char *url = memory_format("http://%s/v1/nodes/self/live", call->address);
    int64_t left_ms = call->until_steady_ms - clock_steady_ms();
    CURL *handle = curl->easy_init();
    curl->easy_setopt(handle, CURLOPT_URL, url);
    curl->easy_setopt(handle, CURLOPT_PROXY, ""); /* whatever the environment says */
    curl->easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl->easy_setopt(handle, CURLOPT_TIMEOUT_MS, left_ms > 0 ? (long)left_ms : 1L);
    struct curl_slist closing = {"Connection: close", NULL}, headers = {header, &closing};
    curl->easy_setopt(handle, CURLOPT_HTTPHEADER, &headers);
    curl->easy_setopt(handle, CURLOPT_WRITEFUNCTION, collect);
    curl->easy_setopt(handle, CURLOPT_WRITEDATA, body);
    CURLcode code = curl->easy_perform(handle);
    struct curl_header *found = NULL;
    if (curl->easy_header(handle, "Vitrine-Answer", 0, CURLH_HEADER, -1, &found) == CURLHE_OK)
        span_copy(span_of(found->value), mac->hex, sizeof mac->hex);
    curl->easy_cleanup(handle);
    return code == CURLE_OK || error_set(err, ERR_UNAVAILABLE, "no answer from %s: %s",
                                         call->address, curl->easy_strerror(code));
}

static json_t *call_once(const struct call *call, const char *ticket, struct error *err) {
    char nonce[33];
    crypto_random_hex(nonce, sizeof nonce - 1);
    AUTO_FREE char *claim = memory_format("%s %s %s ", nonce, ticket, call->known);
    struct digest mac = mac_of(call->self, "call", call->name, span_of(nonce), span_of(claim));
    AUTO_FREE char *header = memory_format("Vitrine-Call: %s%s", claim, mac.hex);
    AUTO_BYTES struct bytes body = {.limit = STATUS_RPC_LIMIT};
    struct digest given = {""};
    if (!fetch(call, header, &body, &given, err))
        return NULL;
    mac = mac_of(call->self, "answer", call->name, span_of(nonce), bytes_span(&body));
    json_t *answer = NULL;
    if (body.len && crypto_text_equals(given.hex, mac.hex))
        answer = json_loadb(body.data, body.len, JSON_ALLOW_NUL, NULL);
    if (!answer)
        error_set(err, ERR_UNAVAILABLE, "what answers at %s is not that node", call->address);
    return answer;
}

json_t *status_rpc_ask(const struct node *self, const char *name, const char *address,
                       const json_t *before, struct error *err) {
    struct call call = {self, name, address, json_text_or(before, "digest", "-"),
                        clock_steady_ms() + STATUS_RPC_MS};
    json_auto_t *answer = call_once(&call, json_text_or(before, "ticket", "-"), err);
    if (answer && !json_at(answer, "digest")) { /* the ticket had lapsed, and this has a new one */
        json_auto_t *first = answer;
        answer = call_once(&call, json_text_or(first, "ticket", "-"), err);
    }
    if (!answer)
        return NULL;
    if (!json_at(answer, "digest")) {
        error_set(err, ERR_UNAVAILABLE, "it does not take its own ticket; check its clock");
        return NULL;
    }
    if (!json_at(answer, "live"))
        json_object_set(answer, "live", json_at(before, "live"));
    return json_incref(answer);
}
