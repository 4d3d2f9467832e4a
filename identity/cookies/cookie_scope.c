#include "identity/cookies/cookie_scope.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/net/host.h"

#define PART_LIMIT (8 * KIB) /* twice what Chromium takes */

static json_t *part(struct span text) {
    return json_clean_span(span_trim(text.data ? text : SPAN("")), PART_LIMIT);
}

static void set_domain(json_t *scope, struct span domain, bool with_subdomains) {
    struct host host;
    struct error err;
    bool dotted = span_starts(domain, ".");
    json_object_del(scope, "domain");
    if (!domain.len || !host_parse(span_from(domain, dotted), &host, &err))
        return;
    bool subdomains = !host.is_address && (dotted || with_subdomains);
    json_put(scope, "domain",
             json_sprintf("%s%s", subdomains ? "." : "", host_format(&host, 0).text));
}

static void set_path(json_t *scope, struct span path) {
    json_object_del(scope, "path");
    if (span_starts(path, "/"))
        json_put(scope, "path", part(path));
}

json_t *cookie_scope_of_param(const json_t *param) {
    const json_t *name = json_object_get(param, "cookieName") ?: json_object_get(param, "name");
    json_t *scope = json_pack("{so so}", "name", part(json_span(name)), "value",
                              part(json_span(json_object_get(param, "value"))));
    struct span domain = json_span(json_object_get(param, "domain"));
    set_domain(scope, domain.len ? domain : url_split(json_span(json_at(param, "url"))).host,
               false);
    set_path(scope, json_span(json_object_get(param, "path")));
    return scope;
}

json_t *cookie_scope_of_header(struct span header, const char *host) {
    struct span value = span_cut(&header, ';'), name = span_cut(&value, '=');
    json_t *scope = json_pack("{so so}", "name", part(value.data ? name : SPAN("")), "value",
                              part(value.data ? value : name));
    set_domain(scope, span_of(host), false);
    while (header.data) {
        struct span argument = span_cut(&header, ';'), key = span_trim(span_cut(&argument, '='));
        argument = span_trim(argument.data ? argument : SPAN(""));
        if (span_equals_nocase(key, "domain"))
            set_domain(scope, argument, true);
        else if (span_equals_nocase(key, "path"))
            set_path(scope, argument);
    }
    return scope;
}

static bool domain_covers(const char *domain, const char *other) {
    return *domain == '.' ? host_is_within(other + (*other == '.'), domain + 1)
                          : text_equals(domain, other);
}

static bool path_covers(const char *path, const char *other) {
    size_t len = strlen(path);
    return text_starts(other, path) && (text_ends(path, "/") || !other[len] || other[len] == '/');
}

static bool parts_meet(const json_t *a, const json_t *b, const char *key,
                       bool (*covers)(const char *, const char *)) {
    const char *one = json_text_at(a, key), *other = json_text_at(b, key);
    return !one || !other || covers(one, other) || covers(other, one);
}

bool cookie_scopes_overlap(const json_t *a, const json_t *b) {
    return json_equal(json_object_get(a, "name"), json_object_get(b, "name")) &&
           parts_meet(a, b, "domain", domain_covers) && parts_meet(a, b, "path", path_covers);
}

bool cookie_is_for_host(const json_t *cookie, const char *host) {
    return domain_covers(json_text_or(cookie, "domain", ""), host);
}

const char *cookie_site(const json_t *scope) {
    const char *domain = json_text_or(scope, "domain", ""), *at = domain + strlen(domain);
    for (int dots = 0; at > domain && (at[-1] != '.' || ++dots < 2);)
        at--;
    return at + (*at == '.');
}
