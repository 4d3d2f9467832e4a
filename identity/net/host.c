#include "identity/net/host.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"

#include <ctype.h>
#include <idn2.h>

static bool to_ascii(char *name, size_t size) {
    bool ascii = true;
    for (const char *c = name; *c; c++)
        ascii = ascii && (unsigned char)*c < 0x80;
    if (ascii)
        return true;
    uint8_t *encoded = NULL;
    bool ok = idn2_lookup_u8((uint8_t *)name, &encoded, IDN2_NONTRANSITIONAL | IDN2_NFC_INPUT) ==
                  IDN2_OK &&
              span_copy(span_of((char *)encoded), name, size);
    idn2_free(encoded);
    return ok;
}

static bool has_valid_labels(const char *name) {
    struct span label = {0};
    for (struct span rest = span_of(name); rest.data;) {
        label = span_cut(&rest, '.');
        if (!label.len || label.len > 63)
            return false;
    }
    if (strlen(name) > 253 || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")])
        return false;
    /* A name that ends in a number is a mistyped address. */
    return label.data && strspn(label.data, "0123456789") < label.len;
}

bool host_parse(struct span text, struct host *out, struct error *err) {
    char name[4 * HOST_NAME_SIZE];
    *out = (struct host){0};
    bool ok = span_copy(text, name, sizeof name) && to_ascii(name, sizeof name);
    text_lower(name);
    if (text_ends(name, "."))
        name[strlen(name) - 1] = '\0';
    out->is_address = ok && address_parse(name, &out->address);
    if (!out->is_address && !(ok && has_valid_labels(name)))
        return error_set(err, ERR_INVALID,
                         "not a host name or an IP address; write it as in \"app.example.com\"");
    TEXT_SET(out->name, out->is_address ? address_format(&out->address).text : name);
    return true;
}

bool host_is_within(const char *name, const char *domain) {
    size_t extra = strlen(name) - strlen(domain);
    return text_ends(name, domain) && (!extra || name[extra - 1] == '.');
}

int host_parse_url(struct span url, struct host *out) {
    struct url parts = url_split(url);
    struct error err;
    return host_parse(parts.host, out, &err) ? url_port(&parts) : 0;
}

bool host_is_localhost(const struct host *host) {
    return host_is_within(host->name, "localhost");
}

static struct host_text with_port(const char *prefix, const char *name, int port) {
    struct host_text out;
    bool brackets = strchr(name, ':') && !strchr(name, '/');
    int len = snprintf(out.text, sizeof out.text, brackets ? "%s[%s]" : "%s%s", prefix, name);
    if (port)
        snprintf(out.text + len, sizeof out.text - (size_t)len, ":%d", port);
    return out;
}

struct host_text host_format(const struct host *host, int port) {
    return with_port("", host->name, port);
}

static bool refuse(struct span text, const char *why, struct error *err) {
    return error_set(err, ERR_INVALID, "\"%.*s\": %s", (int)(text.len < 100 ? text.len : 100),
                     text.data, why);
}

static bool parse_name(struct span name, struct host_pattern *out, struct error *err) {
    if (span_equals(name, "*")) {
        out->kind = HOST_ANY;
        return true;
    }
    size_t prefix = span_starts(name, "*.") ? 2 : span_starts(name, ".");
    name = span_from(name, prefix);
    if (span_contains(name, "*"))
        return error_set(err, ERR_INVALID,
                         "* stands only as the whole first label, as in \"*.example.com\"");
    if (!host_parse(name, &out->host, err))
        return false;
    if (prefix && out->host.is_address)
        return error_set(err, ERR_INVALID,
                         "for many addresses write a range, as in \"10.1.0.0/16\"");
    if (out->host.is_address)
        out->kind = HOST_RANGE;
    else
        out->kind = prefix ? HOST_SUBDOMAINS : HOST_EXACT;
    out->range = (struct address_range){out->host.address, 128};
    return true;
}

static bool looks_like_range(const struct url *url) {
    char plain[64];
    struct address address;
    if (url->scheme.data || url->path.len <= 1 || !isdigit((unsigned char)url->path.data[1]))
        return false;
    return span_copy(url->host, plain, sizeof plain) && address_parse(plain, &address);
}

bool host_pattern_parse(struct span text, struct host_pattern *out, struct error *err) {
    *out = (struct host_pattern){0};
    text = span_trim(text);
    char plain[64];
    if (!text.len)
        return error_set(err, ERR_INVALID, "the entry is empty; write a host, or remove it");
    if (span_copy(text, plain, sizeof plain) && address_range_parse(plain, &out->range)) {
        out->kind = HOST_RANGE;
        return true;
    }
    if (span_contains(text, "@")) /* not quoted back: it may hold a password */
        return error_set(err, ERR_INVALID,
                         "a host entry has no user name or @; write the host alone");
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] == ',' || text.data[i] == ';' || isspace((unsigned char)text.data[i]))
            return refuse(text, "one host an entry; write them as [\"a.test\", \"b.test\"]", err);
    struct url url = url_split(text);
    if (looks_like_range(&url))
        return refuse(text, "not a valid range; write it as in \"10.1.0.0/16\"", err);
    if ((url.path.len > 1 && !span_equals(url.path, "/*")) || url.query.data || url.fragment.data)
        return refuse(text, "paths belong in \"requests\"; here write the host alone", err);
    struct url scheme_alone = {.scheme = url.scheme};
    if (url.scheme.data && !span_equals(url.scheme, "*") && !url_port(&scheme_alone))
        return refuse(text, "the scheme may be http, https, ws or wss, or left out", err);
    bool any_port = span_equals(url.port, "*");
    out->port = any_port ? 0 : url_port(&url);
    if (url.port.data && !any_port && (!out->port || !url.port.len))
        return refuse(text, "the port must be a number from 1 to 65535, or *", err);
    return parse_name(url.host, out, err) || refuse(text, err->message, err);
}

struct host_text host_pattern_format(const struct host_pattern *pattern) {
    if (pattern->kind == HOST_RANGE)
        return with_port("", address_range_format(&pattern->range).text, pattern->port);
    if (pattern->kind == HOST_ANY)
        return with_port("", "*", pattern->port);
    return with_port(pattern->kind == HOST_SUBDOMAINS ? "*." : "", pattern->host.name,
                     pattern->port);
}

bool host_pattern_matches(const struct host_pattern *pattern, const struct host *host, int port) {
    if (pattern->port && pattern->port != port)
        return false;
    switch (pattern->kind) {
    case HOST_EXACT:
        return strcmp(pattern->host.name, host->name) == 0;
    case HOST_SUBDOMAINS:
        return !host->is_address && host_is_within(host->name, pattern->host.name);
    case HOST_RANGE:
        return host->is_address && address_in_range(&host->address, &pattern->range);
    case HOST_ANY:
        return true;
    }
    return false;
}

bool host_pattern_check(json_t *value, struct error *err) {
    struct host_pattern pattern;
    return host_pattern_parse(json_span(value), &pattern, err) &&
           json_string_set(value, host_pattern_format(&pattern).text) == 0;
}

bool host_list_init(struct host_list *list, const struct text_list *entries, struct error *err) {
    list->count = entries->count;
    list->patterns = memory_new(list->count * sizeof *list->patterns);
    for (size_t i = 0; i < list->count; i++)
        if (!host_pattern_parse(span_of(entries->items[i]), &list->patterns[i], err))
            return false;
    return true;
}

void host_list_clear(struct host_list *list) {
    free(list->patterns);
    *list = (struct host_list){0};
}

const struct host_pattern *host_list_find(const struct host_list *list, const struct host *host,
                                          int port) {
    for (size_t i = 0; i < list->count; i++)
        if (host_pattern_matches(&list->patterns[i], host, port))
            return &list->patterns[i];
    return NULL;
}

bool host_entries_cover(const struct text_list *entries, const struct host *host, int port) {
    struct host_pattern pattern;
    struct error err;
    for (size_t i = 0; i < entries->count; i++)
        if (host_pattern_parse(span_of(entries->items[i]), &pattern, &err) &&
            host_pattern_matches(&pattern, host, port ? port : pattern.port))
            return true;
    return false;
}
