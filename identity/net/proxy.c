#include "identity/net/proxy.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"

static const char *const scheme_names[] = {"http", "https", "socks5", "socks5h"};

static bool read_scheme(struct span *text, struct proxy *out, struct error *err) {
    size_t len = 0;
    while (len < text->len && text->data[len] != ':' && text->data[len] != '@')
        len++;
    if (!span_starts(span_from(*text, len), "://"))
        return true;
    for (size_t i = 0; i < COUNT(scheme_names); i++) {
        if (span_equals_nocase((struct span){text->data, len}, scheme_names[i])) {
            out->scheme = i < PROXY_SOCKS5 ? (enum proxy_scheme)i : PROXY_SOCKS5;
            *text = span_from(*text, len + strlen("://"));
            return true;
        }
    }
    return error_set(err, ERR_INVALID, "the scheme must be http, https, socks5 or socks5h");
}

static bool read_place(struct span text, struct proxy *out, struct error *err) {
    struct url url = url_split(text);
    int64_t port = 0;
    if (url.path.len > 1 || url.query.data || url.fragment.data || url.userinfo.data ||
        !host_parse(url.host, &out->host, err))
        return error_set(err, ERR_INVALID,
                         "write it as SCHEME://USER:PASSWORD@HOST:PORT, or HOST:PORT");
    if (!url.port.len)
        return error_set(err, ERR_INVALID, "the port is missing; write it as HOST:PORT");
    if (!text_to_number(url.port, 1, 65535, &port))
        return error_set(err, ERR_INVALID,
                         "the port is out of range; use a number from 1 to 65535");
    out->port = (int)port;
    return true;
}

static bool read_credentials(struct span text, bool escaped, struct proxy *out, struct error *err) {
    struct span parts[] = {span_cut(&text, ':'), text};
    char *places[] = {out->username, out->password};
    for (size_t i = 0; i < COUNT(parts); i++) {
        AUTO_BYTES struct bytes plain = {.limit = PROXY_CREDENTIAL_SIZE};
        if (!(escaped ? url_decode(parts[i], false, &plain, err)
                      : bytes_add(&plain, parts[i], err)) ||
            !span_copy(bytes_span(&plain), places[i], PROXY_CREDENTIAL_SIZE))
            return error_set(err, ERR_INVALID,
                             "a user name or password may take at most 255 bytes");
    }
    return true;
}

/* Vendors' lists put the credentials last, unescaped. */
static bool read_list_form(struct span text, struct proxy *out, struct error *err) {
    struct span rest = text;
    if (span_starts(rest, "["))
        span_cut(&rest, ']');
    span_cut(&rest, ':');
    span_cut(&rest, ':');
    return span_contains(rest, ":") &&
           read_place((struct span){text.data, text.len - rest.len - 1}, out, err) &&
           read_credentials(rest, false, out, err);
}

bool proxy_parse(struct span text, struct proxy *out, struct error *err) {
    *out = (struct proxy){0};
    text = span_trim(text);
    if (!text.len)
        return error_set(err, ERR_INVALID, "it is empty; write it as HOST:PORT");
    if (!read_scheme(&text, out, err))
        return false;
    const char *at = memrchr(text.data, '@', text.len);
    size_t before = at ? (size_t)(at - text.data) : 0;
    struct error first;
    if (read_place(span_from(text, at ? before + 1 : 0), out, &first))
        return !at || read_credentials((struct span){text.data, before}, true, out, err);
    if (read_list_form(text, out, err))
        return true;
    *err = first;
    return false;
}

json_t *proxy_format(const struct proxy *proxy) {
    return json_sprintf("%s://%s", scheme_names[proxy->scheme],
                        host_format(&proxy->host, proxy->port).text);
}

static void move_credential(json_t *entry, const char *key, const char *value, const char *ending,
                            json_t *secrets) {
    char random[9];
    crypto_random_hex(random, sizeof random - 1);
    json_auto_t *name = json_sprintf(PROXY_SECRET_PREFIX "%s-%s", random, ending);
    if (*value && json_object_set_new(secrets, json_string_value(name), json_string(value)) == 0)
        json_object_set(entry, key, name);
}

json_t *proxy_take_credentials(json_t *policy) {
    json_t *secrets = json_object(), *entry;
    size_t index;
    json_array_foreach (json_at(policy, "egress.proxies"), index, entry) {
        struct proxy proxy;
        struct error err; /* the check that follows reports it */
        if (!proxy_parse(json_span(json_object_get(entry, "server")), &proxy, &err))
            continue;
        json_put(entry, "server", proxy_format(&proxy));
        move_credential(entry, "usernameSecret", proxy.username, "user", secrets);
        move_credential(entry, "passwordSecret", proxy.password, "password", secrets);
    }
    return secrets;
}

static bool fill_credential(const char *server, const char *name, const json_t *secrets, char *out,
                            struct error *err) {
    if (!name)
        return true;
    const json_t *value = json_object_get(secrets, name);
    if (!value)
        return error_set(err, ERR_CONFLICT,
                         "the proxy %s needs the secret \"%s\"; an admin can set it", server, name);
    if (!span_copy(json_span(value), out, PROXY_CREDENTIAL_SIZE))
        return error_set(err, ERR_CONFLICT,
                         "the secret \"%s\" is over a proxy's limit of 255 bytes", name);
    return true;
}

bool proxy_from_entry(const struct proxy_entry *entry, const json_t *secrets, struct proxy *out,
                      struct error *err) {
    if (!proxy_parse(span_of(entry->server), out, err))
        return false;
    TEXT_SET(out->username, entry->username);
    return fill_credential(entry->server, entry->username_secret, secrets, out->username, err) &&
           fill_credential(entry->server, entry->password_secret, secrets, out->password, err);
}
