#include "identity/policy/policy_values.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/schema.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/net/host.h"
#include "identity/net/proxy.h"
#include "identity/secrets/secrets.h"

#include <ctype.h>
#include <dirent.h>
#include <sys/stat.h>

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define ZONES "/usr/share/zoneinfo"
#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"

bool policy_check_range(json_t *value, struct error *err) {
    struct host_pattern pattern;
    if (!host_pattern_parse(json_span(value), &pattern, err))
        return false;
    if (pattern.kind != HOST_RANGE)
        return error_set(err, ERR_INVALID,
                         "must be an address or a range, as in \"10.1.0.0/16\"; names go in "
                         "egress.allow");
    return host_pattern_check(value, err);
}

bool policy_check_address(json_t *value, struct error *err) {
    struct host host;
    if (!host_parse(span_trim(json_span(value)), &host, err) || !host.is_address)
        return error_set(err, ERR_INVALID,
                         "must be an IP address without a port, as in \"10.1.2.3\"");
    return json_string_set(value, host.name) == 0;
}

bool policy_check_mapped_names(json_t *hosts, struct error *err) {
    json_auto_t *canonical = json_object();
    const char *name;
    json_t *address;
    json_object_foreach (hosts, name, address) {
        struct host_pattern pattern;
        if (!host_pattern_parse(span_of(name), &pattern, err))
            return false;
        struct host_text text = host_pattern_format(&pattern);
        if (pattern.port || pattern.kind == HOST_RANGE || pattern.kind == HOST_ANY)
            return error_set(err, ERR_INVALID, "\"%s\": map a name, without scheme or port",
                             text.text);
        if (json_object_get(canonical, text.text))
            return error_set(err, ERR_INVALID, "\"%s\" is mapped twice; keep one", text.text);
        json_object_set(canonical, text.text, address);
    }
    return json_object_clear(hosts) == 0 && json_object_update(hosts, canonical) == 0;
}

/* Keeps only the certificates, in one spelling: a pasted file may also hold its private key. */
bool policy_check_certificates(json_t *value, struct error *err) {
    AUTO_BYTES struct bytes kept = {.limit = 2 * json_string_length(value) + 128};
    for (const char *at = json_string_value(value); (at = strstr(at, PEM_BEGIN));) {
        at += strlen(PEM_BEGIN);
        const char *end = strstr(at, PEM_END);
        AUTO_BYTES struct bytes der = {.limit = kept.limit};
        if (!end || !crypto_unbase64((struct span){at, (size_t)(end - at)}, &der, err) ||
            der.len < 4 || der.data[0] != 0x30)
            return error_set(err, ERR_INVALID, "the certificate is damaged; paste it again, whole");
        AUTO_FREE char *text = crypto_base64(der.data, der.len);
        if (!bytes_format(&kept, err, PEM_BEGIN "\n"))
            return false;
        for (size_t i = 0, len = strlen(text); i < len; i += 64)
            bytes_format(&kept, err, "%.64s\n", text + i);
        bytes_format(&kept, err, PEM_END "\n");
    }
    if (!kept.len)
        return error_set(err, ERR_INVALID,
                         "must be the text of a PEM certificate, from \"" PEM_BEGIN "\" on, not "
                         "the name of a file");
    return json_string_set(value, kept.data) == 0;
}

bool policy_check_locale(json_t *value, struct error *err) {
    char locale[40];
    span_copy(span_trim(json_span(value)), locale, sizeof locale);
    text_lower(locale);
    size_t language = strspn(locale, LOWER_CASE);
    bool ok = language >= 2 && language <= 3 && strchr("-_", locale[language]);
    for (char *at = locale + language; ok && *at;) {
        *at++ = '-';
        size_t len = strspn(at, LOWER_CASE "0123456789");
        ok = len >= 2 && len <= 8 && strchr("-_", at[len]);
        /* A region has two letters, both capitals. A script has four, the first a capital. */
        size_t capitals = len == 2 ? 2 : len == 4;
        for (size_t i = 0; ok && i < capitals; i++)
            at[i] = (char)toupper((unsigned char)at[i]);
        at += len;
    }
    return ok ? json_string_set(value, locale) == 0
              : error_set(err, ERR_INVALID, "must be a language tag, such as \"de-DE\"");
}

/* Appends the entry of the folder `path` that has this name in any case. */
static bool append_entry(struct bytes *path, struct span name, struct error *err) {
    DIR *folder = opendir(path->data);
    if (!folder)
        return false;
    const struct dirent *entry;
    while ((entry = readdir(folder)))
        if (!strchr(entry->d_name, '.') && span_equals_nocase(name, entry->d_name))
            break;
    bool found = entry && bytes_format(path, err, "/%s", entry->d_name);
    closedir(folder);
    return found;
}

/* Finds each part of the name in the zone database, in whatever case it was typed. */
bool policy_check_timezone(json_t *value, struct error *err) {
    AUTO_BYTES struct bytes path = {.limit = KIB};
    struct stat status;
    bool ok = bytes_add(&path, SPAN(ZONES), err);
    for (struct span rest = span_trim(json_span(value)); ok && rest.data;)
        ok = append_entry(&path, span_cut(&rest, '/'), err);
    if (!ok || stat(path.data, &status) < 0 || !S_ISREG(status.st_mode))
        return error_set(err, ERR_INVALID,
                         "is not a time zone in " ZONES "; write it as in \"Europe/Berlin\"");
    return json_string_set(value, path.data + sizeof ZONES) == 0;
}

bool policy_check_header_text(json_t *value, struct error *err) {
    struct span text = json_span(value);
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] < ' ' || text.data[i] > '~')
            return error_set(err, ERR_INVALID, "may hold only printable ASCII");
    return text.len || error_set(err, ERR_INVALID, "is empty; remove it");
}

bool policy_check_proxy_server(json_t *value, struct error *err) {
    struct proxy proxy;
    if (!proxy_parse(json_span(value), &proxy, err))
        return false;
    if (proxy.username[0] || proxy.password[0])
        return error_set(err, ERR_INVALID, "its credentials have not been moved to secrets");
    json_auto_t *canonical = proxy_format(&proxy);
    return json_string_set(value, json_string_value(canonical)) == 0;
}

bool policy_check_proxy(json_t *entry, struct error *err) {
    bool has_user = json_at(entry, "username") || json_at(entry, "usernameSecret");
    if (json_at(entry, "passwordSecret") && !has_user)
        return error_set(err, ERR_INVALID, "has a password but no user; add \"username\"");
    const json_t *hosts = json_at(entry, "hosts");
    if (hosts && !json_array_size(hosts))
        return error_set(err, ERR_INVALID,
                         "with no hosts it would serve none; leave \"hosts\" out for all");
    return true;
}

bool policy_check_secret_names(json_t *secrets, struct error *err) {
    const char *name;
    json_t *rule;
    json_object_foreach (secrets, name, rule)
        if (!text_is_name(name) || text_starts(name, PROXY_SECRET_PREFIX))
            return error_set(err, ERR_INVALID, "\"%.80s\" is not a valid name; use " TEXT_NAME_RULE,
                             name);
    return true;
}

/* A certificate is presented for a whole connection, before any path is known. */
bool policy_check_https_origin(json_t *value, struct error *err) {
    if (!secrets_check_origin(value, err))
        return false;
    struct url url = url_split(json_span(value));
    return (span_equals(url.scheme, "https") && !url.path.len) ||
           error_set(
               err, ERR_INVALID,
               "must be an https:// origin without a path, as in \"https://erp.example.com\"");
}
