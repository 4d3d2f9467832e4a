#include "orchestrator/fleet/nodes/status_rpc.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/fleet/nodes/peer_connect.h"
#include "orchestrator/server/sessions/admission.h"
#include "orchestrator/server/sessions/sessions.h"

#include <errno.h>
#include <poll.h>

#define ANSWER_HEADER "Vitrine-Answer: "
#define TICKET_MS 5000

static struct digest mac_of(const struct fleet *fleet, const char *what, const char *node,
                            struct span nonce, struct span content) {
    AUTO_FREE char *purpose = memory_format("%s %s %.*s", what, node, (int)nonce.len, nonce.data);
    return fleet_mac(fleet, purpose, content);
}

static bool mac_matches(struct span given, struct digest expected) {
    struct digest copy;
    return span_copy(given, copy.hex, sizeof copy.hex) &&
           crypto_text_equals(copy.hex, expected.hex);
}

json_t *status_rpc_own(const struct server *server) {
    json_t *sessions = json_array();
    struct error no_room;
    for (const struct live *live = NULL; (live = sessions_next(server->sessions, live));) {
        if (live->closing)
            continue;
        json_t *record = json_copy(live->record);
        json_object_del(record, "files");
        json_put(record, "hold", json_null());
        json_put(record, "erased", json_null());
        json_object_update(record, live->custody);
        json_array_append_new(
            sessions, json_pack("{so sO*}", "record", record, "attention", live->attention));
    }
    return json_pack("{sb so}", "hasRoom", admission_has_room(server, &no_room), "sessions",
                     sessions);
}

/* A ticket is a time on the steady clock, which starts anew with the machine, and on the wall. */
static bool is_fresh(struct span ticket) {
    int64_t steady = clock_steady_ms(), wall = clock_wall_ms(), issued;
    return text_to_number(span_cut(&ticket, '.'), steady - TICKET_MS, steady, &issued) &&
           text_to_number(ticket, wall - TICKET_MS, wall, &issued);
}

bool api_roll_call(struct server *server, struct request *request, struct error *err) {
    const struct fleet *fleet = server->fleet;
    struct span call = span_of(json_text_or(request->headers, "vitrine-call", "")), rest = call;
    struct span nonce = span_cut(&rest, ' '), ticket = span_cut(&rest, ' ');
    struct span known = span_cut(&rest, ' ');
    call.len -= rest.len;
    if (!fleet || !rest.len || !mac_matches(rest, mac_of(fleet, "call", fleet->node, nonce, call)))
        return error_set(err, ERR_DENIED,
                         "this route is for the other nodes of a fleet; use GET /v1/sessions");
    json_auto_t *answer = json_pack(
        "{so}", "ticket",
        json_sprintf("%lld.%lld", (long long)clock_steady_ms(), (long long)clock_wall_ms()));
    if (is_fresh(ticket)) {
        json_auto_t *live = status_rpc_own(server);
        AUTO_FREE char *text = json_compact(live);
        struct digest digest = crypto_digest(span_of(text));
        json_put(answer, "digest", json_string(digest.hex));
        if (!span_equals(known, digest.hex))
            json_object_set(answer, "live", live);
    }
    AUTO_FREE char *body = json_compact(answer);
    AUTO_FREE char *headers =
        memory_format("Content-Type: application/json\r\n" ANSWER_HEADER "%s\r\n",
                      mac_of(fleet, "answer", fleet->node, nonce, span_of(body)).hex);
    http_reply(request, 200, headers, span_of(body));
    return true;
}

static bool await(int fd, short event, int64_t until_ms) {
    int64_t left_ms = until_ms - clock_steady_ms();
    errno = ETIMEDOUT;
    return left_ms > 0 &&
           (poll(&(struct pollfd){fd, event, 0}, 1, (int)left_ms) > 0 || errno == EINTR);
}

static bool exchange(const char *address, struct span request, int64_t until_ms,
                     struct bytes *reply, struct error *err) {
    AUTO_FD int fd = peer_connect_begin(address, err);
    if (fd < 0)
        return false;
    bool ok = await(fd, POLLOUT, until_ms) &&
              send(fd, request.data, request.len, MSG_NOSIGNAL) == (ssize_t)request.len;
    while (ok && await(fd, POLLIN, until_ms)) {
        char piece[16 * KIB];
        ssize_t n = read(fd, piece, sizeof piece);
        if (n == 0 || (n > 0 && !bytes_append(reply, piece, (size_t)n, err)))
            return n == 0;
        ok = n > 0 || errno == EAGAIN;
    }
    return error_set(err, ERR_UNAVAILABLE, "no answer from %s: %m", address);
}

static json_t *call_once(const struct fleet *fleet, const char *node, const char *address,
                         const char *ticket, const char *known, int64_t until_ms,
                         struct error *err) {
    char nonce[33];
    crypto_random_hex(nonce, sizeof nonce - 1);
    AUTO_FREE char *call = memory_format("%s %s %s ", nonce, ticket, known);
    AUTO_FREE char *request = memory_format(
        "GET /v1/nodes/self/live HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n"
        "Vitrine-Call: %s%s\r\n\r\n",
        address, call, mac_of(fleet, "call", node, span_of(nonce), span_of(call)).hex);
    AUTO_BYTES struct bytes reply = {.limit = STATUS_RPC_LIMIT};
    if (!exchange(address, span_of(request), until_ms, &reply, err))
        return NULL;
    struct span rest = bytes_span(&reply), mac = SPAN("");
    for (struct span line; rest.len && (line = span_trim(span_cut(&rest, '\n'))).len;)
        if (span_starts(line, ANSWER_HEADER))
            mac = span_from(line, strlen(ANSWER_HEADER));
    json_t *answer =
        rest.len && mac_matches(mac, mac_of(fleet, "answer", node, span_of(nonce), rest))
            ? json_loadb(rest.data, rest.len, JSON_ALLOW_NUL, NULL)
            : NULL;
    if (!answer)
        error_set(err, ERR_UNAVAILABLE, "what answers at %s is not that node", address);
    return answer;
}

json_t *status_rpc_ask(const struct fleet *fleet, const char *node, const char *address,
                       const json_t *before, struct error *err) {
    int64_t until_ms = clock_steady_ms() + STATUS_RPC_MS;
    const char *known = json_text_or(before, "digest", "-");
    json_auto_t *first =
        call_once(fleet, node, address, json_text_or(before, "ticket", "-"), known, until_ms, err);
    json_auto_t *answer = !first || json_at(first, "digest")
                              ? json_incref(first)
                              : call_once(fleet, node, address, json_text_or(first, "ticket", "-"),
                                          known, until_ms, err);
    if (answer && !json_at(answer, "digest"))
        error_set(err, ERR_UNAVAILABLE, "it does not take its own ticket; check its clock");
    if (!json_at(answer, "digest"))
        return NULL;
    if (!json_at(answer, "live"))
        json_object_set(answer, "live", json_at(before, "live"));
    return json_incref(answer);
}
