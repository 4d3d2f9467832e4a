#include "orchestrator/server/api/forwarder.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/server/access/session_token.h"

#define HOP "vitrine-forwarded" /* a request with this header is answered where it is */

/* The id, or a token that begins with the id. NULL if the route is of no session. */
static const char *session_named(const struct request *request) {
    unsigned flags = request->route->flags;
    if (flags & (ROUTE_SESSION | ROUTE_RUNNING_SESSION))
        return *request->params[0] ? request->params[0] : NULL;
    return flags & ROUTE_TOKEN_AS_KEY ? route_presented_key(request) : NULL;
}

static char *asker_of(const struct request *request) {
    if (request->principal)
        return memory_format("key %s", request->principal->name);
    const char *token = session_named(request);
    return memory_format("%.*s", (int)(strrchr(token, '-') - token), token);
}

bool forwarder_check_sender(const struct request *request, struct error *err) {
    return !http_header(request, HOP) || request->is_from_node ||
           error_set(err, ERR_DENIED,
                     "a forwarded request must come over TLS with this fleet's certificate; "
                     "upgrade the node that sent it, or leave out the header " HOP);
}

bool forwarder_is_needed(const struct forwarder *self, const struct request *request) {
    const char *session = session_named(request);
    char id[TEXT_NAME_SIZE];
    if (!session || http_header(request, HOP))
        return false;
    if (!self->cluster->ops->should_forward(self->cluster, session))
        return false;
    return request->principal || session_token_read(self->data, session, id, sizeof id);
}

bool forwarder_check_room(const struct forwarder *self, const struct request *request,
                          struct error *err) {
    AUTO_FREE char *asker = asker_of(request);
    return self->cluster->ops->check_room_to_forward(self->cluster, asker, err);
}

/* The head is written from the parsed headers, so that both nodes read the same request. */
static void write_head(const struct request *request, const char *via, struct bytes *out) {
    static const char *const own[] = {"connection", "keep-alive", "proxy-connection", NULL};
    struct error fits;
    const char *name;
    json_t *value;
    bytes_format(out, &fits, "%s %s%s%s HTTP/1.%d\r\n", request->method, request->path,
                 *request->query_text ? "?" : "", request->query_text, !request->is_http_1_0);
    json_object_foreach (request->headers, name, value)
        if (!text_listed(name, own))
            bytes_format(out, &fits, "%s: %s\r\n", name, json_string_value(value));
    if (request->is_https && !http_header(request, "x-forwarded-proto"))
        bytes_format(out, &fits, "x-forwarded-proto: https\r\n");
    bytes_format(out, &fits, HOP ": %s\r\nconnection: %s\r\n\r\n", via,
                 request->is_websocket ? "upgrade" : "close");
}

static void on_serve(void *http, int fd, struct span begun) {
    http_adopt_socket(http, fd, begun);
}

static void on_refuse(void *http, int fd, const struct error *err) {
    http_refuse_socket(http, fd, err);
}

void forwarder_pass_on(const struct forwarder *self, struct request *request, struct span unread) {
    AUTO_FREE char *session = memory_text(session_named(request));
    AUTO_FREE char *asker = asker_of(request);
    struct cluster_request wanted = {.session = session,
                                     .asker = asker,
                                     .is_stored_too = request->route->flags & ROUTE_SESSION,
                                     .is_agent = request->is_websocket && !request->principal,
                                     .changes = text_equals(request->method, "POST")};
    AUTO_BYTES struct bytes begun = {.limit = 4 * HTTP_HEAD_LIMIT + unread.len};
    struct error fits;
    write_head(request, self->cluster->node, &begun);
    bytes_add(&begun, unread, &fits);
    int fd = http_take_socket(request);
    if (fd >= 0)
        self->cluster->ops->forward(self->cluster, &wanted, fd, bytes_span(&begun),
                                    &(struct cluster_return){on_serve, on_refuse, self->http});
}

bool forwarder_is_elsewhere(const struct forwarder *self, struct request *request,
                            const char *session) {
    TEXT_SET(request->params[0], session);
    return forwarder_is_needed(self, request);
}

bool forwarder_pass_on_read(const struct forwarder *self, struct request *request,
                            struct error *err) {
    if (!forwarder_check_room(self, request, err))
        return false;
    json_object_del(request->headers, "transfer-encoding");
    json_object_del(request->headers, "expect");
    json_object_set_new(request->headers, "content-length", json_sprintf("%zu", request->body.len));
    forwarder_pass_on(self, request, bytes_span(&request->body));
    return true;
}
