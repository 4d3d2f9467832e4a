#include "identity/cookies/cookie.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"

#include <ctype.h>
#include <strings.h>

#define SECONDS_FROM_1601_TO_1970 11644473600.0
#define MAX_NAME_AND_VALUE 4096
#define MIN_SERIES 10
#define MIN_TOKEN 16

static const json_t *first_of(const json_t *given, const char *const *keys) {
    for (; *keys; keys++)
        if (json_object_get(given, *keys) && !json_is_null(json_object_get(given, *keys)))
            return json_object_get(given, *keys);
    return NULL;
}

static bool is_set(const json_t *value) {
    return json_is_true(value) || json_integer_value(value) == 1 ||
           span_equals_nocase(json_span(value), "true");
}

/* Tools write seconds, milliseconds or microseconds, and the size of the number tells which. No
 * cookie lasts to the year 5138, where the ranges would meet. */
static bool read_expiry(const json_t *given, json_t *cookie, struct error *err) {
    const json_t *value =
        first_of(given, (const char *[]){"expires", "expirationDate", "expiry", NULL});
    double number = json_number_value(value);
    char *end = "";
    if (json_is_string(value) && clock_parse(json_string_value(value)) >= 0)
        number = (double)clock_parse(json_string_value(value)) / 1000;
    else if (json_is_string(value))
        number = strtod(json_string_value(value), &end);
    bool has_other_type = value && !json_is_string(value) && !json_is_number(value);
    if (*end || has_other_type || !(number < 1e18))
        return error_set(err, ERR_INVALID, "its expiry is not a number of seconds since 1970");
    if (number >= SECONDS_FROM_1601_TO_1970 * 1e6)
        number = number / 1e6 - SECONDS_FROM_1601_TO_1970;
    while (number >= 1e11)
        number /= 1e3;
    bool session = number <= 0 || is_set(json_object_get(given, "session"));
    json_put(cookie, "expires", json_integer(session ? -1 : (json_int_t)number));
    return true;
}

static bool read_domain(const json_t *given, json_t *cookie, struct error *err) {
    struct span domain = span_trim(json_span(json_object_get(given, "domain")));
    if (!domain.len)
        domain = url_split(json_span(json_object_get(given, "url"))).host;
    bool dotted = span_starts(domain, ".");
    const json_t *host_only = first_of(given, (const char *[]){"hostOnly", NULL});
    struct host host;
    if (!domain.len || !host_parse(span_from(domain, dotted), &host, err))
        return error_set(err, ERR_INVALID, "its domain is missing, or is not a host name");
    bool subdomains = !host.is_address && (host_only ? !is_set(host_only) : dotted);
    json_put(cookie, "domain",
             json_sprintf("%s%s", subdomains ? "." : "", host_format(&host, 0).text));
    return true;
}

static bool read_same_site(const json_t *given, json_t *cookie, struct error *err) {
    static const char *const spellings[][2] = {{"strict", "Strict"},  {"lax", "Lax"},
                                               {"none", "None"},      {"no_restriction", "None"},
                                               {"unspecified", NULL}, {"", NULL}};
    struct span text = span_trim(span_of(json_text_or(given, "sameSite", "")));
    for (size_t i = 0; i < COUNT(spellings); i++) {
        if (!span_equals_nocase(text, spellings[i][0]))
            continue;
        /* Chromium would drop the whole cookie, without a word, for None without Secure. */
        if (spellings[i][1] &&
            (json_bool_or(cookie, "secure", false) || !text_equals(spellings[i][1], "None")))
            json_put(cookie, "sameSite", json_string(spellings[i][1]));
        return true;
    }
    return error_set(err, ERR_INVALID, "its sameSite is not Strict, Lax or None");
}

static bool read_partition(const json_t *given, json_t *cookie, struct error *err) {
    const json_t *key = json_object_get(given, "partitionKey");
    const json_t *site = json_is_object(key)
                             ? first_of(key, (const char *[]){"topLevelSite", "sourceOrigin", NULL})
                             : key;
    if (json_bool_or(given, "partitionKeyOpaque", false))
        return error_set(err, ERR_INVALID, "its partition ends with its page");
    if (!json_string_length(site))
        return true;
    struct url url = url_split(json_span(site));
    struct host host;
    if (!url.scheme.len || !host_parse(url.host, &host, err) ||
        !json_bool_or(cookie, "secure", false))
        return error_set(err, ERR_INVALID,
                         "a partitioned cookie must be secure, and its partitionKey a site such as "
                         "https://example.com");
    const char *domain = json_text_at(cookie, "domain");
    bool cross_site = json_bool_or(given, "_crHasCrossSiteAncestor",
                                   !host_is_within(domain + (*domain == '.'), host.name));
    json_put(cookie, "partitionKey",
             json_pack("{so sb}", "topLevelSite", json_deep_copy(site), "hasCrossSiteAncestor",
                       json_bool_or(key, "hasCrossSiteAncestor", cross_site)));
    return true;
}

static bool is_plain(struct span text, const char *forbidden) {
    for (size_t i = 0; i < text.len; i++)
        if ((unsigned char)text.data[i] < 0x20 || text.data[i] == 0x7f ||
            strchr(forbidden, text.data[i]))
            return false;
    return true;
}

/* Repeats the checks that Chromium makes, so that the import names a bad cookie. Chromium would
 * drop it silently when the session starts. */
static bool check_rules(const json_t *cookie, struct error *err) {
    struct span name = json_span(json_at(cookie, "name")),
                value = json_span(json_at(cookie, "value"));
    const char *path = json_text_at(cookie, "path");
    bool secure = json_bool_or(cookie, "secure", false);
    if (!is_plain(name, ";=") || !is_plain(value, ";") || !is_plain(span_of(path), ";"))
        return error_set(err, ERR_INVALID,
                         "its name, value or path holds a control character or a separator");
    if (!name.len && !value.len)
        return error_set(err, ERR_INVALID, "it has neither a name nor a value");
    if (name.len + value.len > MAX_NAME_AND_VALUE)
        return error_set(err, ERR_INVALID, "its name and value are over 4096 bytes");
    if (*path != '/')
        return error_set(err, ERR_INVALID, "its path does not start with /");
    if (strncasecmp(name.data, "__Secure-", 9) == 0 && !secure)
        return error_set(err, ERR_INVALID, "a __Secure- cookie must be secure");
    if (strncasecmp(name.data, "__Host-", 7) == 0 &&
        (!secure || path[1] || json_text_at(cookie, "domain")[0] == '.'))
        return error_set(err, ERR_INVALID,
                         "a __Host- cookie must be secure, host-only and for the path /");
    return true;
}

/* Spaces at the ends are no part of a cookie (RFC 6265, 5.2), and cookies.txt cannot keep them. */
static json_t *trimmed(struct span text) {
    text = span_trim(text);
    return json_stringn(text.data, text.len);
}

json_t *cookie_normalise(const json_t *given, struct error *err) {
    static const char *const priorities[] = {"Low", "High", NULL};
    const json_t *name = json_object_get(given, "name"), *value = json_object_get(given, "value");
    if (!json_is_string(name) || !json_is_string(value)) {
        error_set(err, ERR_INVALID, "it needs a \"name\" and a \"value\", both strings");
        return NULL;
    }
    struct span path = span_trim(span_of(json_text_or(given, "path", "")));
    json_auto_t *cookie =
        json_pack("{so so}", "name", trimmed(json_span(name)), "value", trimmed(json_span(value)));
    if (!read_domain(given, cookie, err))
        return NULL;
    json_put(cookie, "path", trimmed(path.len ? path : SPAN("/")));
    if (!read_expiry(given, cookie, err))
        return NULL;
    json_put(cookie, "httpOnly", json_boolean(is_set(json_object_get(given, "httpOnly"))));
    json_put(cookie, "secure", json_boolean(is_set(json_object_get(given, "secure"))));
    if (text_listed(json_text_at(given, "priority"), priorities))
        json_put(cookie, "priority", json_string(json_text_at(given, "priority")));
    bool ok = read_same_site(given, cookie, err) && read_partition(given, cookie, err) &&
              check_rules(cookie, err);
    return ok ? json_incref(cookie) : NULL;
}

bool cookie_has_expired(const json_t *cookie, int64_t now_seconds) {
    int64_t expires = json_int_or(cookie, "expires", -1);
    return expires >= 0 && expires <= now_seconds;
}

char *cookie_identity(const json_t *cookie) {
    return memory_format("%s;%s;%s;%s;%d", json_text_or(cookie, "name", ""),
                         json_text_or(cookie, "domain", ""), json_text_or(cookie, "path", ""),
                         json_text_or(cookie, "partitionKey.topLevelSite", ""),
                         json_bool_or(cookie, "partitionKey.hasCrossSiteAncestor", false));
}

/* A word, or a version such as "v2", is the same in everyone's token and names no login. */
static bool looks_random(const char *text, size_t len) {
    bool lower = false, upper = false, digit = false;
    for (size_t i = 0; i < len; i++) {
        lower |= islower((unsigned char)text[i]) != 0;
        upper |= i && isupper((unsigned char)text[i]);
        digit |= isdigit((unsigned char)text[i]) != 0;
    }
    return len >= MIN_SERIES && lower + upper + digit >= 2;
}

size_t cookie_series_length(const json_t *cookie) {
    const char *value = json_text_or(cookie, "value", "");
    size_t len = 0;
    while (isalnum((unsigned char)value[len]))
        len++;
    size_t colon = strncasecmp(value + len, "%3A", 3) == 0 ? 3 : value[len] == ':';
    if (!json_bool_or(cookie, "httpOnly", false) || json_int_or(cookie, "expires", -1) <= 0)
        return 0;
    if (!colon || !looks_random(value, len) || strlen(value + len + colon) < MIN_TOKEN)
        return 0;
    return len + colon;
}

bool cookie_continues_series(const json_t *before, const json_t *after) {
    struct span earlier = json_span(json_at(before, "value")),
                later = json_span(json_at(after, "value"));
    size_t len = cookie_series_length(before);
    if (!len || len != cookie_series_length(after) || earlier.len != later.len)
        return false;
    return memcmp(earlier.data, later.data, len) == 0;
}

bool cookie_domain_is_kept(const struct text_list *keep, const char *domain) {
    struct host host;
    struct error err;
    if (!keep->items)
        return true;
    return host_parse(span_of(domain + (*domain == '.')), &host, &err) &&
           host_entries_cover(keep, &host, 0); /* cookies know no ports */
}

json_t *cookie_list_storable(const json_t *cookies, const struct text_list *keep,
                             int64_t now_seconds) {
    json_t *kept = json_array(), *cookie;
    size_t index;
    json_array_foreach (cookies, index, cookie)
        if (!cookie_has_expired(cookie, now_seconds) &&
            cookie_domain_is_kept(keep, json_text_or(cookie, "domain", "")))
            json_array_append(kept, cookie);
    return kept;
}

json_t *cookie_list_by_identity(const json_t *cookies) {
    json_t *map = json_object(), *cookie;
    size_t index;
    json_array_foreach (cookies, index, cookie) {
        AUTO_FREE char *identity = cookie_identity(cookie);
        json_object_set(map, identity, cookie);
    }
    return map;
}

json_t *cookie_list_of(const json_t *map) {
    json_t *cookies = json_array(), *cookie;
    const char *identity;
    json_object_foreach ((json_t *)map, identity, cookie)
        json_array_append(cookies, cookie);
    return cookies;
}

void cookie_list_merge(json_t *cookies, const json_t *added) {
    json_array_extend(cookies, (json_t *)added);
    json_auto_t *map = cookie_list_by_identity(cookies), *merged = cookie_list_of(map);
    json_array_clear(cookies);
    json_array_extend(cookies, merged);
}

json_t *cookie_list_for_playwright(const json_t *cookies) {
    json_t *list = json_deep_copy(cookies), *cookie;
    size_t index;
    json_array_foreach (list, index, cookie) {
        json_auto_t *partition = json_incref(json_object_get(cookie, "partitionKey"));
        json_object_del(cookie, "priority");
        json_object_set(cookie, "partitionKey", json_object_get(partition, "topLevelSite"));
        json_object_set(cookie, "_crHasCrossSiteAncestor",
                        json_object_get(partition, "hasCrossSiteAncestor"));
    }
    return list;
}

char *cookie_list_for_netscape(const json_t *cookies) {
    struct bytes out = {.limit = SIZE_MAX / 4};
    struct error err;
    size_t index;
    json_t *cookie;
    bytes_format(&out, &err, "# Netscape HTTP Cookie File\n");
    json_array_foreach (cookies, index, cookie) {
        const char *domain = json_text_or(cookie, "domain", "");
        int64_t expires = json_int_or(cookie, "expires", -1);
        if (json_at(cookie, "partitionKey"))
            bytes_format(&out, &err, "# left out, as it is partitioned: %s of %s\n",
                         json_text_or(cookie, "name", ""), domain);
        else
            bytes_format(&out, &err, "%s%s\t%s\t%s\t%s\t%lld\t%s\t%s\n",
                         json_bool_or(cookie, "httpOnly", false) ? "#HttpOnly_" : "", domain,
                         *domain == '.' ? "TRUE" : "FALSE", json_text_or(cookie, "path", "/"),
                         json_bool_or(cookie, "secure", false) ? "TRUE" : "FALSE",
                         (long long)(expires < 0 ? 0 : expires), json_text_or(cookie, "name", ""),
                         json_text_or(cookie, "value", ""));
    }
    return out.data;
}
