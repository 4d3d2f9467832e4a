#include "base/site.h"

#include "base/text.h"
#include "base/url.h"

#include <libpsl.h>

/* No top-level domain is a number. */
static bool is_address(const char *host) {
    const char *last = strrchr(host, '.') ?: host;
    return strchr(host, ':') || !last[strspn(last, ".0123456789")];
}

struct site site_of_host(struct span host) {
    struct site whole, site;
    if (span_starts(host, "[") && host.len > 2)
        host = (struct span){host.data + 1, host.len - 2};
    host.len -= host.len && host.data[host.len - 1] == '.';
    if (!span_copy(host, whole.name, sizeof whole.name) || is_address(whole.name))
        return whole;
    TEXT_SET(site.name, psl_registrable_domain(psl_builtin(), whole.name) ?: whole.name);
    return site;
}

struct site site_of_url(struct span url) {
    struct url parts = url_split(url);
    bool is_web = span_starts(parts.scheme, "http") || span_starts(parts.scheme, "ws");
    return is_web && parts.host.len ? site_of_host(parts.host) : (struct site){""};
}
