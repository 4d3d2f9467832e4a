#include "orchestrator/server/api/address.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/net/host.h"

#include <ctype.h>

#define PREFIX_LIMIT 200

char *address_public(const struct server *server) {
    const char *chosen = json_text_at(server->settings, "publicUrl");
    return chosen ? memory_text(chosen) : memory_format("http://%s", server->authority);
}

bool address_is_prefix(struct span path) {
    if (path.len > PREFIX_LIMIT || span_cut(&path, '/').len)
        return false;
    while (path.data) {
        struct span segment = span_cut(&path, '/');
        if (!segment.len || span_equals(segment, ".") || span_equals(segment, ".."))
            return false;
        for (size_t i = 0; i < segment.len; i++)
            if (!isalnum((unsigned char)segment.data[i]) &&
                !(segment.data[i] && strchr("-._~", segment.data[i])))
                return false;
    }
    return true;
}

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

bool address_is_public_origin(const struct server *server, const char *origin) {
    struct url ours, theirs;
    struct host our_host, their_host;
    return read_authority(json_span(json_at(server->settings, "publicUrl")), &ours, &our_host) &&
           read_authority(span_of(origin), &theirs, &their_host) &&
           text_equals(our_host.name, their_host.name) && url_port(&ours) == url_port(&theirs) &&
           ours.scheme.len == theirs.scheme.len;
}

static char *write_base(bool secure, const struct host *host, int port, struct span prefix) {
    return memory_format("%s://%s%.*s", secure ? "https" : "http", host_format(host, port).text,
                         (int)prefix.len, prefix.len ? prefix.data : "");
}

char *address_base(const struct request *request) {
    const struct server *server = request->owner;
    struct url url;
    struct host host;
    if (read_authority(json_span(json_at(server->settings, "publicUrl")), &url, &host))
        return write_base(span_equals_nocase(url.scheme, "https"), &host, url_port(&url), url.path);
    if (!read_authority(forwarded(request, "x-forwarded-host"), &url, &host) &&
        !read_authority(span_of(http_header(request, "host")), &url, &host))
        return memory_format("http://%s", server->authority);

    struct span scheme = forwarded(request, "x-forwarded-proto");
    bool secure = span_equals_nocase(scheme, "https") || span_equals_nocase(scheme, "wss");
    int64_t port = url_port(&url);
    /* Some clients send a bare "localhost" to every port, since Chromium takes no other name. */
    if (!port && !text_to_number(forwarded(request, "x-forwarded-port"), 1, 65535, &port))
        port = secure ? 443 : !scheme.len && host_is_localhost(&host) ? server->port : 80;
    struct span prefix = forwarded(request, "x-forwarded-prefix");
    if (prefix.len && prefix.data[prefix.len - 1] == '/')
        prefix.len--;
    return write_base(secure, &host, (int)port, address_is_prefix(prefix) ? prefix : SPAN(""));
}
