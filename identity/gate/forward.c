#include "identity/gate/forward.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/text.h"

#include <llhttp.h>

#define HEAD_LIMIT (512 * KIB)
#define CONCEALED_RUN 8

struct forward {
    llhttp_t parser;
    struct host_text authority;
    char *token; /* for Basic authentication; NULL without credentials */
    struct bytes target, headers, *out;
};

static int add(struct bytes *to, const char *at, size_t n) {
    struct error err;
    return bytes_append(to, at, n, &err) ? 0 : -1;
}

static int on_url(llhttp_t *parser, const char *at, size_t n) {
    return add(&((struct forward *)parser->data)->target, at, n);
}

static int on_header_text(llhttp_t *parser, const char *at, size_t n) {
    return add(&((struct forward *)parser->data)->headers, at, n);
}

static int on_name_complete(llhttp_t *parser) {
    return on_header_text(parser, ": ", 2);
}

static int on_value_complete(llhttp_t *parser) {
    return on_header_text(parser, "\r\n", 2);
}

/* TRACE would have the proxy echo its own credentials. Chromium never sends a chunked body here. */
static bool may_forward(const struct forward *forward) {
    const llhttp_t *parser = &forward->parser;
    if (parser->method == HTTP_TRACE || parser->upgrade || parser->flags & F_CHUNKED)
        return false;
    return span_starts(bytes_span(&forward->target), "/");
}

static bool write_head(struct forward *forward) {
    struct error err;
    if (!bytes_format(forward->out, &err, "%s http://%s%s HTTP/1.1\r\n%s",
                      llhttp_method_name(forward->parser.method), forward->authority.text,
                      forward->target.data, bytes_span(&forward->headers).data))
        return false;
    if (forward->token &&
        !bytes_format(forward->out, &err, "Proxy-Authorization: Basic %s\r\n", forward->token))
        return false;
    return bytes_add(forward->out, SPAN("\r\n"), &err);
}

static int on_head(llhttp_t *parser) {
    struct forward *forward = parser->data;
    bool ok = may_forward(forward) && write_head(forward);
    bytes_clear(&forward->target);
    bytes_clear(&forward->headers);
    return ok ? 0 : -1;
}

static int on_body(llhttp_t *parser, const char *at, size_t n) {
    return add(((struct forward *)parser->data)->out, at, n);
}

struct forward *forward_new(const struct proxy *proxy, const struct host *host, int port) {
    static const llhttp_settings_t callbacks = {.on_url = on_url,
                                                .on_header_field = on_header_text,
                                                .on_header_field_complete = on_name_complete,
                                                .on_header_value = on_header_text,
                                                .on_header_value_complete = on_value_complete,
                                                .on_headers_complete = on_head,
                                                .on_body = on_body};
    struct forward *forward = memory_new(sizeof *forward);
    llhttp_init(&forward->parser, HTTP_REQUEST, &callbacks);
    forward->parser.data = forward;
    forward->authority = host_format(host, port == 80 ? 0 : port);
    forward->target.limit = 4 * MIB;
    forward->headers.limit = HEAD_LIMIT;
    AUTO_FREE char *pair = memory_format("%s:%s", proxy->username, proxy->password);
    if (strlen(pair) > 1)
        forward->token = crypto_base64(pair, strlen(pair));
    return forward;
}

void forward_free(struct forward *forward) {
    if (!forward)
        return;
    bytes_clear(&forward->target);
    bytes_clear(&forward->headers);
    free(forward->token);
    free(forward);
}

bool forward_request(struct forward *forward, struct span in, struct bytes *out) {
    forward->out = out;
    return llhttp_execute(&forward->parser, in.data, in.len) == HPE_OK;
}

/* It looks for each long run of letters and digits separately, since a page may escape what is
 * between them. */
void forward_conceal(const struct forward *forward, char *piece, size_t len) {
    for (const char *run = forward->token; run && *run;) {
        size_t n = strcspn(run, "+/=");
        for (char *at; n >= CONCEALED_RUN && (at = memmem(piece, len, run, n));)
            memset(at, '.', n);
        run += n + (run[n] != '\0');
    }
}
