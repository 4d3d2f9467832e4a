#include "identity/secrets/secrets.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/redact.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/net/path_pattern.h"
#include "identity/net/proxy.h"
#include "identity/secrets/totp.h"

#include <ctype.h>

#define DISTINCTIVE_LENGTH 8
#define LOGGED_LENGTH 4

bool secrets_check_origin(json_t *value, struct error *err) {
    struct span text = span_trim(json_span(value));
    struct url url = url_split(text);
    struct host_pattern pattern;
    bool secure = span_equals_nocase(url.scheme, "https");
    if (!secure && !span_equals_nocase(url.scheme, "http"))
        return error_set(err, ERR_INVALID,
                         "write the origin with its scheme, as in \"https://example.com/login\"");
    if (url.query.data || url.fragment.data)
        return error_set(err, ERR_INVALID, "the query is not matched; end it before ? or #");
    if (!host_pattern_parse((struct span){text.data, text.len - url.path.len}, &pattern, err))
        return false;
    if (pattern.kind == HOST_ANY)
        return error_set(err, ERR_INVALID,
                         "name the site that may have the secret; * would be any");
    bool any_port = !pattern.port;
    pattern.port = pattern.port == (secure ? 443 : 80) ? 0 : pattern.port;
    AUTO_FREE char *canonical =
        memory_format("http%s://%s%s%.*s", secure ? "s" : "", host_pattern_format(&pattern).text,
                      any_port ? ":*" : "", url.path.len > 1 ? (int)url.path.len : 0,
                      url.path.len ? url.path.data : "");
    return json_string_set(value, canonical) == 0;
}

const struct secret_rule *secret_rules_find(const struct secret_rules *rules, const char *name) {
    for (size_t i = 0; i < rules->count; i++)
        if (text_equals(rules->items[i].name, name))
            return &rules->items[i];
    return NULL;
}

static bool origin_covers(struct span origin, const struct url *url, const struct host *host,
                          bool with_path) {
    struct span path = url_split(origin).path;
    struct host_pattern pattern;
    struct error err;
    if (!span_equals(url->scheme, span_starts(origin, "https:") ? "https" : "http"))
        return false;
    if (!host_pattern_parse((struct span){origin.data, origin.len - path.len}, &pattern, &err) ||
        !host_pattern_matches(&pattern, host, url_port(url)))
        return false;
    return !with_path || path.len <= 1 || path_is_within(path, url->path);
}

static bool is_listed(const struct secrets *secrets, const char *name, struct span text,
                      bool with_path) {
    const struct secret_rule *rule = secret_rules_find(&secrets->allowed, name);
    struct url url = url_split(text);
    struct host host;
    struct error err;
    if (!rule || !host_parse(url.host, &host, &err))
        return false;
    for (size_t i = 0; i < rule->origins.count; i++)
        if (origin_covers(span_of(rule->origins.items[i]), &url, &host, with_path))
            return true;
    return false;
}

bool secrets_url_is_listed(const struct secrets *secrets, const char *name, struct span url) {
    return is_listed(secrets, name, url, true);
}

bool secrets_origin_is_listed(const struct secrets *secrets, const char *name, struct span url) {
    return is_listed(secrets, name, url, false);
}

bool secrets_header_is_listed(const struct secrets *secrets, const char *name, struct span header) {
    const struct secret_rule *rule = secret_rules_find(&secrets->allowed, name);
    return rule && text_list_has_nocase(&rule->headers, header);
}

const char *secrets_use(struct secrets *secrets, const char *name, int64_t now_seconds,
                        struct error *err) {
    const char *value = json_string_value(json_object_get(secrets->values, name));
    struct totp_code code;
    if (!value) {
        error_set(err, ERR_DENIED,
                  "the secret \"%s\" has no value; an admin sets it with `vitrine secret set`",
                  name);
        return NULL;
    }
    const struct secret_rule *rule = secret_rules_find(&secrets->allowed, name);
    if ((rule && rule->totp) || text_starts(value, "otpauth://")) {
        if (!totp_generate(value, now_seconds, &code, err)) {
            error_prefix(err, "the secret \"%s\"", name);
            return NULL;
        }
        value = code.text;
    }
    json_object_set_new(secrets->used, name, json_string(value));
    return json_string_value(json_object_get(secrets->used, name));
}

static bool is_inside_word(struct span text, struct span found) {
    const char *end = found.data + found.len;
    return (found.data > text.data && isalnum((unsigned char)found.data[-1])) ||
           (end < text.data + text.len && isalnum((unsigned char)*end));
}

/* A short value counts only as a word of its own, as it would match inside others by chance. */
static bool replace_value(struct bytes *text, const char *value, const char *placeholder) {
    AUTO_BYTES struct bytes out = {.limit = text->limit};
    struct span whole = bytes_span(text), rest = whole, unwritten = whole;
    struct error err;
    bool fits = true;
    for (struct span found;
         strlen(value) >= LOGGED_LENGTH && (found = redact_find(rest, value)).data;) {
        rest = span_from(rest, (size_t)(found.data - rest.data) + found.len);
        if (strlen(value) < DISTINCTIVE_LENGTH && is_inside_word(whole, found))
            continue;
        fits = fits &&
               bytes_append(&out, unwritten.data, (size_t)(found.data - unwritten.data), &err) &&
               bytes_add(&out, span_of(placeholder), &err);
        unwritten = rest;
    }
    if (unwritten.data == whole.data)
        return false;
    if (!fits || !bytes_add(&out, unwritten, &err))
        bytes_clear(&out);
    struct bytes before = *text;
    *text = out;
    out = before;
    return true;
}

bool secrets_unswap(const struct secrets *secrets, struct bytes *text) {
    bool found = false;
    const char *key;
    json_t *value;
    json_object_foreach (secrets->basic, key, value)
        found |= replace_value(text, key, json_string_value(value));
    json_object_foreach (secrets->used, key, value) {
        AUTO_FREE char *placeholder = memory_format(SECRET_PLACEHOLDER "%s", key);
        found |= replace_value(text, json_string_value(value), placeholder);
    }
    return found;
}

static bool describes_requests(const char *method) {
    return text_starts(method, "Network.") || text_starts(method, "Fetch.");
}

bool secrets_may_leak(const struct secrets *secrets, const char *method, struct span payload) {
    const char *name;
    json_t *value;
    json_object_foreach (secrets->basic, name, value)
        if (redact_may_hold(payload, name))
            return true;
    json_object_foreach (secrets->used, name, value) {
        bool in_requests = describes_requests(method);
        if (in_requests && span_contains(payload, "\"postDataEntries\""))
            return true; /* they are in base64, where the search below finds nothing */
        if (text_equals(method, "Network.getRequestPostData") && span_contains(payload, "true"))
            return true; /* it may say base64Encoded */
        bool is_sought = in_requests || json_string_length(value) >= DISTINCTIVE_LENGTH;
        if (is_sought && redact_may_hold(payload, json_string_value(value)))
            return true;
    }
    return false;
}

static bool is_protocol_field(const char *key) {
    static const char *const keys[] = {"id", "type", "subtype", "bytes", "data", "body", NULL};
    return text_listed(key, keys) || text_ends(key, "Id");
}

static bool conceal_in_base64(json_t *text, const char *secret, const char *placeholder) {
    AUTO_BYTES struct bytes raw = {.limit = json_string_length(text)};
    AUTO_BYTES struct bytes out = {.limit = SIZE_MAX / 4};
    struct error err;
    if (!crypto_unbase64(json_span(text), &raw, &err) ||
        !redact_find(bytes_span(&raw), secret).data)
        return false;
    redact_copy(bytes_span(&raw), secret, placeholder, &out, &err);
    AUTO_FREE char *encoded = crypto_base64(out.data, out.len);
    return json_string_set(text, encoded) == 0;
}

bool secrets_conceal(const struct secrets *secrets, const char *method, json_t *payload) {
    bool changed = false;
    const char *name;
    json_t *value, *entry;
    size_t index;
    json_object_foreach (secrets->basic, name, value)
        changed |= redact_json(payload, name, json_string_value(value), is_protocol_field);
    json_object_foreach (secrets->used, name, value) {
        const char *secret = json_string_value(value);
        AUTO_FREE char *placeholder = memory_format(SECRET_PLACEHOLDER "%s", name);
        if (!describes_requests(method) && strlen(secret) < DISTINCTIVE_LENGTH)
            continue;
        json_array_foreach (json_at(payload, "request.postDataEntries"), index, entry)
            changed |= conceal_in_base64(json_object_get(entry, "bytes"), secret, placeholder);
        if (json_bool_or(payload, "base64Encoded", false))
            changed |= conceal_in_base64(json_object_get(payload, "postData"), secret, placeholder);
        else
            changed |= redact_json(payload, secret, placeholder, is_protocol_field);
    }
    return changed;
}

/* Vitrine writes these fields itself, and the seal and the readers of the log depend on them. */
static bool is_log_structure(const char *key) {
    static const char *const keys[] = {"id",     "path",    "sha256",   "verdict",
                                       "status", "session", "identity", "secret",
                                       "rule",   "reason",  NULL};
    return text_listed(key, keys);
}

void secrets_conceal_in_log(const struct secrets *secrets, json_t *fields) {
    const json_t *sets[] = {secrets->values, secrets->used, NULL};
    const char *name;
    json_t *value;
    for (size_t i = 0; sets[i]; i++) {
        json_object_foreach ((json_t *)sets[i], name, value) {
            bool is_user_name = text_starts(name, PROXY_SECRET_PREFIX) && text_ends(name, "-user");
            char mark[TEXT_NAME_SIZE + 16];
            snprintf(mark, sizeof mark, "[secret %s]", name);
            if (!is_user_name && json_string_length(value) >= LOGGED_LENGTH)
                redact_json(fields, json_string_value(value), mark, is_log_structure);
        }
    }
}
