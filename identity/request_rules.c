#include "identity/request_rules.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"

#include "base/crypto.h"
#include <ctype.h>
#include <strings.h>

/* As the URL standard has it, and as the most forgiving servers do: with every escape decoded, in
 * any case, with \ for /, and without ;parameters, doubled slashes or a final one. */
enum reading { EXACT, LOOSE, READINGS };

const char *const request_action_names[] = {"allow", "approve", "block", "end", NULL};

struct rule {
    char scheme[8]; /* "": any */
    struct host_pattern host;
    char *path[READINGS];
    const json_t *methods;
    enum request_action action;
};

struct request_rules {
    json_t *entries;
    struct rule *rules;
    size_t count;
};

static void decode_in_place(char *path, enum reading reading) {
    char *out = path;
    for (const char *at = path; *at; at++) {
        int high = *at == '%' ? text_hex_digit(at[1]) : -1,
            low = high < 0 ? -1 : text_hex_digit(at[2]);
        int c = low < 0 ? 0 : high * 16 + low;
        if (c && (reading == LOOSE || isalnum(c) || c >= 0x80 || strchr("-._~ ", c))) {
            *out++ = (char)c;
            at += 2;
        } else {
            *out++ = *at;
        }
    }
    *out = '\0';
}

static char *normalise(struct span given, enum reading reading) {
    AUTO_FREE char *path = memory_format("%.*s", (int)given.len, given.data ? given.data : "");
    decode_in_place(path, reading);
    if (reading == LOOSE) {
        decode_in_place(path, reading); /* a proxy and then a server may each decode once */
        text_lower(path);
        for (char *slash = path; (slash = strchr(slash, '\\'));)
            *slash = '/';
    }
    char *out = memory_new(strlen(path) + 2);
    size_t len = 0;
    for (struct span rest = span_of(path + (*path == '/')); rest.data;) {
        struct span segment = span_cut(&rest, '/');
        if (reading == LOOSE)
            segment = span_cut(&(struct span){segment.data, segment.len}, ';');
        if (span_equals(segment, "..")) {
            while (len && out[--len] != '/')
                continue;
        } else if (!span_equals(segment, ".") && (segment.len || reading == EXACT)) {
            out[len++] = '/';
            memcpy(out + len, segment.data, segment.len);
            len += segment.len;
        }
    }
    out[len] = len ? '\0' : '/';
    out[len + !len] = '\0';
    return out;
}

static bool glob(const char *pattern, const char *text) {
    const char *star = NULL, *resume = NULL;
    while (*text) {
        if (*pattern == '*') {
            star = ++pattern;
            resume = text;
        } else if (*pattern == *text) {
            pattern++;
            text++;
        } else if (star) {
            pattern = star;
            text = ++resume;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

static bool parse_url(struct span text, struct rule *rule, struct span *path, struct error *err) {
    static const char *const schemes[] = {"", "http", "https", "ws", "wss", NULL};
    text = span_trim(text);
    struct url url = url_split(text);
    if (url.query.data || url.fragment.data)
        return error_set(err, ERR_INVALID, "the query is not matched; end the URL before ? or #");
    bool fits = span_copy(span_equals(url.scheme, "*") ? SPAN("") : url.scheme, rule->scheme,
                          sizeof rule->scheme);
    text_lower(rule->scheme);
    if (!fits || !text_listed(rule->scheme, schemes))
        return error_set(err, ERR_INVALID, "the scheme may be http, https, ws or wss, or left out");
    size_t start = url.scheme.data ? url.scheme.len + strlen("://") : 0;
    *path = url.path.data ? url.path : SPAN("/*");
    return host_pattern_parse((struct span){text.data + start, text.len - start - url.path.len},
                              &rule->host, err);
}

bool request_rules_check_url(json_t *value, struct error *err) {
    struct rule rule = {0};
    struct span path = {0};
    if (!parse_url(json_span(value), &rule, &path, err))
        return false;
    AUTO_FREE char *canonical =
        memory_format("%s%s%s%.*s", rule.scheme, rule.scheme[0] ? "://" : "",
                      host_pattern_format(&rule.host).text, (int)path.len, path.data);
    return json_string_set(value, canonical) == 0;
}

bool request_rules_check_method(json_t *value, struct error *err) {
    char method[24];
    span_copy(span_trim(json_span(value)), method, sizeof method);
    for (char *c = method; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    if (!*method || method[strspn(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-")])
        return error_set(err, ERR_INVALID,
                         "write one method, such as \"POST\"; leave methods out for any");
    return json_string_set(value, method) == 0;
}

struct request_rules *request_rules_new(const json_t *policy, struct error *err) {
    struct request_rules *rules = memory_new(sizeof *rules);
    rules->entries = json_incref(json_object_get(policy, "requests"));
    rules->rules = memory_new(json_array_size(rules->entries) * sizeof *rules->rules);
    for (; rules->count < json_array_size(rules->entries); rules->count++) {
        const json_t *entry = json_array_get(rules->entries, rules->count);
        struct rule *rule = &rules->rules[rules->count];
        struct span path;
        if (!parse_url(json_span(json_object_get(entry, "url")), rule, &path, err)) {
            request_rules_free(rules);
            return NULL;
        }
        for (enum reading reading = EXACT; reading < READINGS; reading++)
            rule->path[reading] = normalise(path, reading);
        rule->methods = json_object_get(entry, "methods");
        const char *action = json_text_at(entry, "action");
        rule->action = REQUEST_BLOCK;
        for (enum request_action each = REQUEST_ALLOW; each <= REQUEST_END; each++)
            if (text_equals(action, request_action_names[each]))
                rule->action = each;
    }
    return rules;
}

void request_rules_free(struct request_rules *rules) {
    if (!rules)
        return;
    for (size_t i = 0; i < rules->count; i++)
        for (enum reading reading = EXACT; reading < READINGS; reading++)
            free(rules->rules[i].path[reading]);
    json_decref(rules->entries);
    free(rules->rules);
    free(rules);
}

static bool takes_method(const struct rule *rule, const char *method) {
    for (size_t i = 0; i < json_array_size(rule->methods); i++)
        if (span_equals_nocase(span_trim(span_of(method)),
                               json_string_value(json_array_get(rule->methods, i))))
            return true;
    return !json_array_size(rule->methods);
}

struct judged {
    struct url url;
    struct host host;
    char *path[READINGS], *with_slash;
    struct request_verdict strictest;
};

static void judge_as(const struct request_rules *rules, struct judged *request,
                     const char *method) {
    for (enum reading reading = EXACT; method && reading < READINGS; reading++) {
        for (size_t i = 0; i < rules->count; i++) {
            const struct rule *rule = &rules->rules[i];
            if ((rule->scheme[0] && !span_equals(request->url.scheme, rule->scheme)) ||
                !host_pattern_matches(&rule->host, &request->host, url_port(&request->url)) ||
                !takes_method(rule, method) ||
                !(glob(rule->path[reading], request->path[reading]) ||
                  (reading == LOOSE && glob(rule->path[reading], request->with_slash))))
                continue;
            if (rule->action > request->strictest.action || request->strictest.rule < 0)
                request->strictest = (struct request_verdict){rule->action, (int)i};
            break;
        }
    }
}

/* Frameworks let a header or a parameter stand for the method, and answer HEAD as they do GET. */
static void judge_other_methods(const struct request_rules *rules, struct judged *judged,
                                const json_t *request) {
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(request, "headers"), name, value)
        if (strncasecmp(name, "x-http-method", 13) == 0 ||
            strcasecmp(name, "x-method-override") == 0)
            judge_as(rules, judged, json_string_value(value));
    for (struct span rest = judged->url.query; rest.len;) {
        AUTO_BYTES struct bytes pair = {.limit = 64};
        struct error too_long;
        if (url_decode(span_cut(&rest, '&'), true, &pair, &too_long) &&
            text_starts(pair.data, "_method="))
            judge_as(rules, judged, pair.data + strlen("_method="));
    }
    if (span_equals_nocase(json_span(json_object_get(request, "method")), "HEAD"))
        judge_as(rules, judged, "GET");
}

struct request_verdict request_rules_judge(const struct request_rules *rules,
                                           const json_t *request) {
    struct judged judged = {.url = url_split(json_span(json_object_get(request, "url"))),
                            .strictest = {REQUEST_ALLOW, -1}};
    struct error err;
    if (!rules->count || !host_parse(judged.url.host, &judged.host, &err))
        return judged.strictest; /* the gate lets nothing out that has no valid host */
    AUTO_FREE char *exact = judged.path[EXACT] = normalise(judged.url.path, EXACT);
    AUTO_FREE char *loose = judged.path[LOOSE] = normalise(judged.url.path, LOOSE);
    AUTO_FREE char *with_slash = judged.with_slash = memory_format("%s/", loose);
    judge_as(rules, &judged, json_text_or(request, "method", ""));
    judge_other_methods(rules, &judged, request);
    return judged.strictest;
}

struct request_verdict request_rules_judge_websocket(const struct request_rules *rules,
                                                     const struct host *host, int port) {
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = &rules->rules[i];
        if (!host_pattern_matches(&rule->host, host, port))
            continue;
        if (rule->action != REQUEST_ALLOW)
            return (struct request_verdict){REQUEST_BLOCK, (int)i};
        bool whole = text_equals(rule->path[EXACT], "/*");
        if (whole &&
            (rule->scheme[0] == 'w' || (!rule->scheme[0] && !json_array_size(rule->methods))))
            return (struct request_verdict){REQUEST_ALLOW, (int)i};
    }
    return (struct request_verdict){REQUEST_ALLOW, -1};
}

bool request_read_body(const json_t *request, struct bytes *body, bool *whole, struct error *err) {
    size_t index;
    json_t *entry, *entries = json_object_get(request, "postDataEntries");
    *whole = json_array_size(entries) || !json_bool_or(request, "hasPostData", false);
    json_array_foreach (entries, index, entry) {
        *whole &= json_text_at(entry, "bytes") != NULL;
        if (json_text_at(entry, "bytes") &&
            !crypto_unbase64(json_span(json_at(entry, "bytes")), body, err))
            return false;
    }
    return true;
}

const char *request_content_type(const json_t *request) {
    const char *name, *type = "";
    json_t *value;
    json_object_foreach (json_object_get(request, "headers"), name, value)
        if (strcasecmp(name, "content-type") == 0 && json_is_string(value))
            type = json_string_value(value);
    return type;
}
