#include "orchestrator/server/api/address.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/net/host.h"
#include "orchestrator/data/url_path.h"

/* Each proxy of a chain appends its value, so the first is the one that the client used. */
static struct span forwarded(const struct request *request, const char *name) {
    struct span values = span_of(json_text_or(request->headers, name, ""));
    return span_trim(span_cut(&values, ','));
}

static bool read_authority(struct span text, struct url *url, struct host *host) {
    struct error err;
    *url = url_split(text);
    return url->host.len && host_parse(url->host, host, &err);
}

bool address_is_public_origin(const struct server_address *address, const char *origin) {
    struct url ours, theirs;
    struct host our_host, their_host;
    if (!read_authority(span_of(address->public_url), &ours, &our_host) ||
        !read_authority(span_of(origin), &theirs, &their_host))
        return false;
    return text_equals(our_host.name, their_host.name) && url_port(&ours) == url_port(&theirs) &&
           ours.scheme.len == theirs.scheme.len;
}

static char *write_base(bool secure, const struct host *host, int port, struct span prefix) {
    return memory_format("%s://%s%.*s", secure ? "https" : "http", host_format(host, port).text,
                         (int)prefix.len, prefix.len ? prefix.data : "");
}

char *address_base(const struct server_address *address, const struct request *request) {
    struct url url;
    struct host host;
    if (read_authority(span_of(address->public_url), &url, &host))
        return write_base(span_equals_nocase(url.scheme, "https"), &host, url_port(&url), url.path);
    if (!read_authority(forwarded(request, "x-forwarded-host"), &url, &host) &&
        !read_authority(span_of(http_header(request, "host")), &url, &host))
        return memory_format("%s://%s", request->is_https ? "https" : "http", address->authority);

    struct span scheme = forwarded(request, "x-forwarded-proto");
    bool secure = span_equals_nocase(scheme, "https") || span_equals_nocase(scheme, "wss");
    secure |= request->is_https && !scheme.len;
    int64_t port = url_port(&url);
    if (!port && !text_to_number(forwarded(request, "x-forwarded-port"), 1, 65535, &port)) {
        port = secure ? 443 : 80;
        /* Some clients send a bare "localhost" to every port, as Chromium takes no other name. */
        if (!scheme.len && host_is_localhost(&host))
            port = address->port;
    }
    struct span prefix = forwarded(request, "x-forwarded-prefix");
    if (prefix.len && prefix.data[prefix.len - 1] == '/')
        prefix.len--;
    return write_base(secure, &host, (int)port, url_path_is_prefix(prefix) ? prefix : SPAN(""));
}
