#include "identity/requests/request_rules.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/net/path_pattern.h"
#include "identity/requests/request_fields.h"

#include <ctype.h>
#include <strings.h>

#define MAX_OTHER_METHODS 8

const char *const request_action_names[] = {"allow", "approve", "block", "end", NULL};

struct rule {
    char scheme[8]; /* "": any */
    struct host_pattern host;
    struct path_readings path;
    struct text_list methods;
    struct text_map fields;
    enum request_action action;
};

struct request_rules {
    struct rule *rules;
    size_t count;
};

static bool parse_url(struct span text, struct rule *rule, struct span *path, struct error *err) {
    static const char *const schemes[] = {"", "http", "https", "ws", "wss", NULL};
    text = span_trim(text);
    struct url url = url_split(text);
    if (url.query.data || url.fragment.data)
        return error_set(err, ERR_INVALID,
                         "end the URL before ? or #, and name the query's parameters in the "
                         "rule's \"fields\", as in {\"do\": \"admin\"}");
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

struct request_rules *request_rules_new(const struct request_rule_list *list, struct error *err) {
    struct request_rules *rules = memory_new(sizeof *rules);
    rules->rules = memory_new(list->count * sizeof *rules->rules);
    for (; rules->count < list->count; rules->count++) {
        const struct request_rule *given = &list->items[rules->count];
        struct rule *rule = &rules->rules[rules->count];
        struct span path = {0};
        if (!parse_url(span_of(given->url), rule, &path, err)) {
            request_rules_free(rules);
            return NULL;
        }
        rule->path = path_read_pattern(path);
        rule->fields = given->fields;
        rule->methods = given->methods;
        rule->action = given->action;
    }
    return rules;
}

void request_rules_free(struct request_rules *rules) {
    if (!rules)
        return;
    for (size_t i = 0; i < rules->count; i++)
        path_readings_clear(&rules->rules[i].path);
    free(rules->rules);
    free(rules);
}

static bool matches_method(const struct rule *rule, const char *method) {
    return !rule->methods.count || text_list_has_nocase(&rule->methods, span_trim(span_of(method)));
}

static bool matches_path(const struct rule *rule, const struct path_readings *path,
                         enum path_reading reading) {
    return path_matches(&rule->path, rule->action == REQUEST_ALLOW ? PATTERN_NARROW : PATTERN_WIDE,
                        path, reading);
}

struct judged_request {
    struct url url;
    struct host host;
    struct path_readings path;
    const struct request_body *body;
    struct request_verdict strictest;
};

/* Doubt counts against the request. A rule that allows needs every copy of the field to match
 * exactly, and a rule that refuses needs only one copy that may match. */
static bool matches_field(const struct rule *rule, struct field_count count) {
    if (rule->action == REQUEST_ALLOW)
        return !count.unreadable && count.exact && count.exact >= count.named;
    return count.unreadable || count.alike;
}

static bool matches_fields(const struct rule *rule, const struct judged_request *request) {
    for (size_t i = 0; i < rule->fields.count; i++) {
        const struct text_pair *field = &rule->fields.items[i];
        struct field_count count =
            request_fields_count(request->url.query, request->body, field->name, field->value);
        if (!matches_field(rule, count))
            return false;
    }
    return true;
}

static bool rule_matches(const struct rule *rule, const struct judged_request *request,
                         const char *method, enum path_reading reading) {
    if (rule->scheme[0] && !span_equals(request->url.scheme, rule->scheme))
        return false;
    if (!host_pattern_matches(&rule->host, &request->host, url_port(&request->url)))
        return false;
    return matches_method(rule, method) && matches_path(rule, &request->path, reading) &&
           matches_fields(rule, request);
}

static void keep_strictest(struct judged_request *request, enum request_action action,
                           size_t rule) {
    if (action > request->strictest.action || request->strictest.rule < 0)
        request->strictest = (struct request_verdict){action, (int)rule};
}

static void judge_as(const struct request_rules *rules, struct judged_request *request,
                     const char *method) {
    for (enum path_reading reading = PATH_EXACT; method && reading < PATH_READINGS; reading++) {
        for (size_t i = 0; i < rules->count; i++) {
            const struct rule *rule = &rules->rules[i];
            if (!rule_matches(rule, request, method, reading))
                continue;
            keep_strictest(request, rule->action, i);
            break;
        }
    }
}

static void collect_method(void *methods, struct span name, struct span value) {
    char method[24];
    if (request_field_is_named(name, "_method") && json_object_size(methods) < MAX_OTHER_METHODS &&
        span_copy(span_trim(value), method, sizeof method) && *method)
        json_object_set_new(methods, method, json_true());
}

/* Frameworks let a header or a field stand for the method, and answer HEAD as they do GET. */
static void judge_other_methods(const struct request_rules *rules, struct judged_request *judged,
                                const json_t *request) {
    static const char *const overrides[] = {"PUT", "PATCH", "DELETE"};
    const struct request_body *body = judged->body;
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(request, "headers"), name, value)
        if (strncasecmp(name, "x-http-method", 13) == 0 ||
            strcasecmp(name, "x-method-override") == 0)
            judge_as(rules, judged, json_string_value(value));
    json_auto_t *methods = json_object();
    bool is_readable = request_fields_each(judged->url.query, body, collect_method, methods);
    bool is_form = body->kind == BODY_FORM || body->kind == BODY_MULTIPART;
    bool may_hide_one =
        !is_readable && (is_form || span_contains(bytes_span(&body->bytes), "_method"));
    may_hide_one |= json_object_size(methods) == MAX_OTHER_METHODS;
    json_object_foreach (methods, name, value)
        judge_as(rules, judged, name);
    for (size_t i = 0; may_hide_one && i < COUNT(overrides); i++)
        judge_as(rules, judged, overrides[i]);
    if (span_equals_nocase(json_span(json_object_get(request, "method")), "HEAD"))
        judge_as(rules, judged, "GET");
}

struct request_verdict request_rules_judge(const struct request_rules *rules, const json_t *request,
                                           const struct request_body *body) {
    struct judged_request judged = {.url = url_split(json_span(json_object_get(request, "url"))),
                                    .body = body,
                                    .strictest = {REQUEST_ALLOW, -1}};
    struct error err;
    if (!rules->count || !host_parse(judged.url.host, &judged.host, &err))
        return judged.strictest; /* the gate lets nothing out that has no valid host */
    judged.path = path_read(judged.url.path);
    judge_as(rules, &judged, json_text_or(request, "method", ""));
    judge_other_methods(rules, &judged, request);
    path_readings_clear(&judged.path);
    return judged.strictest;
}

static bool is_for_websockets(const struct rule *rule) {
    return rule->action != REQUEST_ALLOW || rule->scheme[0] == 'w' ||
           (!rule->scheme[0] && !rule->methods.count);
}

bool request_rules_limit_websockets(const struct request_rules *rules, const struct host *host,
                                    int port) {
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = &rules->rules[i];
        if (!host_pattern_matches(&rule->host, host, port) || !is_for_websockets(rule))
            continue;
        if (rule->action != REQUEST_ALLOW)
            return true;
        if (text_equals(rule->path.as[PATH_EXACT], "/*") && !rule->fields.items)
            return false;
    }
    return false;
}

struct request_verdict request_rules_judge_websocket(const struct request_rules *rules,
                                                     const struct host *host, int port,
                                                     struct span address) {
    struct judged_request judged = {.url = url_split(address),
                                    .body = &(struct request_body){0},
                                    .strictest = {REQUEST_ALLOW, -1}};
    AUTO_READINGS struct path_readings path = path_read(judged.url.path);
    for (enum path_reading reading = PATH_EXACT; reading < PATH_READINGS; reading++) {
        for (size_t i = 0; i < rules->count; i++) {
            const struct rule *rule = &rules->rules[i];
            bool allows = rule->action == REQUEST_ALLOW;
            if (!host_pattern_matches(&rule->host, host, port) || !is_for_websockets(rule))
                continue;
            if (!matches_path(rule, &path, reading) || (allows && !matches_fields(rule, &judged)))
                continue;
            keep_strictest(&judged, allows ? REQUEST_ALLOW : REQUEST_BLOCK, i);
            break;
        }
    }
    return judged.strictest;
}
