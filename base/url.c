#include "base/url.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>

#define LOGGED_URL_LIMIT (16 * KIB)

static size_t scheme_length(struct span text) {
    size_t len = 0;
    while (len < text.len && (isalnum((unsigned char)text.data[len]) || text.data[len] == '+' ||
                              text.data[len] == '-' || text.data[len] == '*'))
        len++;
    return len;
}

struct url url_split(struct span text) {
    struct url url = {.fragment = text};
    if (!text.data)
        return url;
    url.query = span_cut(&url.fragment, '#');
    struct span rest = span_cut(&url.query, '?');
    size_t len = scheme_length(rest);
    if (span_starts(span_from(rest, len), "://")) {
        url.scheme = (struct span){rest.data, len};
        rest = span_from(rest, len + 3);
    }
    const char *slash = memchr(rest.data, '/', rest.len);
    if (slash) {
        url.path = span_from(rest, (size_t)(slash - rest.data));
        rest.len -= url.path.len;
    }
    const char *at = memrchr(rest.data, '@', rest.len);
    if (at) {
        url.userinfo = (struct span){rest.data, (size_t)(at - rest.data)};
        rest = span_from(rest, url.userinfo.len + 1);
    }
    const char *colon = memrchr(rest.data, ':', rest.len);
    if (colon && rest.data[rest.len - 1] != ']') {
        url.port = span_from(rest, (size_t)(colon - rest.data) + 1);
        rest.len -= url.port.len + 1;
    }
    url.host = rest;
    return url;
}

int url_port(const struct url *url) {
    int64_t port = 0;
    if (url->port.len)
        return text_to_number(url->port, 1, 65535, &port) ? (int)port : 0;
    if (span_equals_nocase(url->scheme, "https") || span_equals_nocase(url->scheme, "wss"))
        return 443;
    if (span_equals_nocase(url->scheme, "http") || span_equals_nocase(url->scheme, "ws"))
        return 80;
    return 0;
}

int url_escape_at(struct span text) {
    if (text.len < 3 || text.data[0] != '%')
        return -1;
    int high = text_hex_digit(text.data[1]), low = text_hex_digit(text.data[2]);
    return high < 0 || low < 0 ? -1 : high * 16 + low;
}

bool url_decode(struct span text, bool plus_is_space, struct bytes *out, struct error *err) {
    for (size_t i = 0; i < text.len; i++) {
        char c = text.data[i];
        int escaped = url_escape_at(span_from(text, i));
        if (escaped >= 0) {
            c = (char)escaped;
            i += 2;
        } else if (c == '+' && plus_is_space) {
            c = ' ';
        }
        if (!bytes_append(out, &c, 1, err))
            return false;
    }
    return bytes_add(out, SPAN(""), err);
}

bool url_encode(struct span text, struct bytes *out, struct error *err) {
    for (size_t i = 0; i < text.len; i++) {
        unsigned char c = (unsigned char)text.data[i];
        bool plain = isalnum(c) || (c && strchr("-._~", c));
        if (!(plain ? bytes_append(out, &c, 1, err) : bytes_format(out, err, "%%%02X", c)))
            return false;
    }
    return bytes_add(out, SPAN(""), err);
}

static bool name_ends_in(struct span written, const char *const *endings,
                         const char *const *whole) {
    AUTO_BYTES struct bytes name = {.limit = 200};
    struct error err;
    if (!url_decode(written, true, &name, &err))
        return false;
    text_lower(name.data);
    while (name.len && strchr("[]", name.data[name.len - 1])) /* as in user[password] */
        name.data[--name.len] = '\0';
    while (*endings && !text_ends(name.data, *endings))
        endings++;
    return *endings || text_listed(name.data, whole);
}

bool url_names_a_credential(struct span written) {
    static const char *const endings[] = {
        "token",   "password",    "passwd",     "passcode",  "passphrase", "secret", "apikey",
        "api_key", "api-key",     "access_key", "accesskey", "secret_key", "xsrf",   "csrf",
        "sectok",  "private_key", "_pass",      "_pwd",      NULL};
    return name_ends_in(written, endings, (const char *const[]){"cvv", "cvc", NULL});
}

bool url_names_a_token(struct span written, const json_t *masked) {
    static const char *const whole[] = {"code", "key", "sig", "auth", "otp", "pin",
                                        "pw",   "pwd", "sid", "pass", "jwt", NULL};
    static const char *const endings[] = {
        "ticket",    "signature",    "session", "sessid",  "sessionid", "session_id", "credential",
        "assertion", "samlresponse", "sesskey", "authkey", "nonce",     NULL};
    AUTO_BYTES struct bytes name = {.limit = 200};
    struct error err;
    bool decoded = json_array_size(masked) && url_decode(written, true, &name, &err);
    for (size_t i = 0; decoded && i < json_array_size(masked); i++)
        if (span_equals_nocase(bytes_span(&name), json_string_value(json_array_get(masked, i))))
            return true;
    return url_names_a_credential(written) || name_ends_in(written, endings, whole);
}

static void add_parameters(struct bytes *out, char lead, struct span rest, const json_t *masked) {
    struct error ignored; /* `out` has room for the longest result */
    for (; rest.data; lead = '&') {
        struct span value = span_cut(&rest, '&'), name = span_cut(&value, '=');
        bytes_append(out, &lead, 1, &ignored);
        bytes_add(out, name, &ignored);
        if (!value.data)
            continue;
        bytes_add(out, SPAN("="), &ignored);
        bytes_add(out, value.len && url_names_a_token(name, masked) ? SPAN("***") : value,
                  &ignored);
    }
}

json_t *url_for_log(struct span text, const json_t *masked) {
    text = span_trim(text);
    struct span scheme = {text.data, scheme_length(text)};
    if (span_equals_nocase(scheme, "data") || span_equals_nocase(scheme, "javascript"))
        return json_sprintf("%.*s:(%zu bytes)", (int)scheme.len, scheme.data, text.len);
    struct url url = url_split(text);
    if (!url.host.data)
        return json_string("");
    struct error ignored;
    AUTO_BYTES struct bytes out = {.limit = text.len * 2 + 8};
    const char *from = text.data;
    if (url.userinfo.data) {
        bytes_append(&out, from, (size_t)(url.userinfo.data - from), &ignored);
        bytes_add(&out, SPAN("***@"), &ignored);
        from = url.host.data;
    }
    const char *tail = url.query.data ? url.query.data : url.fragment.data;
    bytes_append(&out, from, (size_t)((tail ? tail - 1 : text.data + text.len) - from), &ignored);
    add_parameters(&out, '?', url.query, masked);
    struct span inner_query = url.fragment,
                route = span_cut(&inner_query, '?'); /* as in #/login?code= */
    add_parameters(&out, '#', route, masked);
    add_parameters(&out, '?', inner_query, masked);
    return json_clean_span(bytes_span(&out), LOGGED_URL_LIMIT);
}

bool url_method_reads(const char *method) {
    return text_has_word("GET HEAD OPTIONS", method);
}
