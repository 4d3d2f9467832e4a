#include "identity/requests/request_rules.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/net/path_pattern.h"
#include "identity/requests/request_fields.h"

#include <ctype.h>
#include <strings.h>

#define MAX_OTHER_METHODS 8
#define CLUE_LETTERS 4
#define MAX_CLUES 512 /* the browser looks for each in every URL */

const char *const request_action_names[] = {"allow", "flag", "approve", "block", "end", NULL};

struct rule {
    char scheme[8]; /* "": any */
    struct host_pattern host;
    struct path_readings path;
    struct text_list methods;
    struct text_map fields;
    struct host_list after;
    bool is_asleep;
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

bool request_rules_check_after(json_t *value, struct error *err) {
    return json_array_size(value) ||
           error_set(err, ERR_INVALID,
                     "name at least one host, or leave it out for a rule that always applies");
}

struct request_rules *request_rules_new(const struct request_rule_list *list, struct error *err) {
    struct request_rules *rules = memory_new(sizeof *rules);
    rules->rules = memory_new(list->count * sizeof *rules->rules);
    while (rules->count < list->count) {
        const struct request_rule *given = &list->items[rules->count];
        struct rule *rule = &rules->rules[rules->count++];
        struct span path = {0};
        if (!parse_url(span_of(given->url), rule, &path, err) ||
            !host_list_init(&rule->after, &given->after, err)) {
            request_rules_free(rules);
            return NULL;
        }
        rule->path = path_read_pattern(path);
        rule->fields = given->fields;
        rule->methods = given->methods;
        rule->action = given->action;
        rule->is_asleep = given->after.count > 0;
    }
    return rules;
}

void request_rules_free(struct request_rules *rules) {
    if (!rules)
        return;
    for (size_t i = 0; i < rules->count; i++) {
        path_readings_clear(&rules->rules[i].path);
        host_list_clear(&rules->rules[i].after);
    }
    free(rules->rules);
    free(rules);
}

int request_rules_find_waiting(const struct request_rules *rules, const struct host *host,
                               int port) {
    for (size_t i = 0; i < rules->count; i++)
        if (rules->rules[i].is_asleep && host_list_find(&rules->rules[i].after, host, port))
            return (int)i;
    return -1;
}

void request_rules_wake(struct request_rules *rules, int rule) {
    rules->rules[rule].is_asleep = false;
}

static bool applies_to_host(const struct rule *rule, const struct host *host, int port) {
    return !rule->is_asleep && host_pattern_matches(&rule->host, host, port);
}

bool request_rules_restricts_host(const struct request_rules *rules, int rule,
                                  const struct host *host, int port) {
    return !request_action_permits(rules->rules[rule].action) &&
           applies_to_host(&rules->rules[rule], host, port);
}

static bool covers_every_path(const struct rule *rule) {
    const char *path = rule->path.as[PATH_EXACT];
    return (text_equals(path, "/*") || text_equals(path, "/**")) && !rule->fields.count;
}

/* A rule lets a request through only if it matches narrowly, and acts against it if it matches
 * widely. A rule that flags does both. */
static enum pattern_reach reach_to_decide(const struct rule *rule) {
    return request_action_permits(rule->action) ? PATTERN_NARROW : PATTERN_WIDE;
}

static bool matches_method(const struct rule *rule, const char *method) {
    return !rule->methods.count || text_list_has_nocase(&rule->methods, span_trim(span_of(method)));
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
static bool matches_field(enum pattern_reach reach, struct field_count count) {
    if (reach == PATTERN_NARROW)
        return !count.unreadable && count.exact && count.exact >= count.named;
    return count.unreadable || count.alike;
}

static bool matches_fields(const struct rule *rule, enum pattern_reach reach,
                           const struct judged_request *request) {
    for (size_t i = 0; i < rule->fields.count; i++) {
        const struct text_pair *field = &rule->fields.items[i];
        struct field_count count =
            request_fields_count(request->url.query, request->body, field->name, field->value);
        if (!matches_field(reach, count))
            return false;
    }
    return true;
}

static bool matches_place(const struct rule *rule, enum pattern_reach reach,
                          const struct judged_request *request, enum path_reading reading) {
    return path_matches(&rule->path, reach, &request->path, reading) &&
           matches_fields(rule, reach, request);
}

static bool applies_to_request(const struct rule *rule, const struct judged_request *request,
                               const char *method) {
    if (rule->scheme[0] && !span_equals(request->url.scheme, rule->scheme))
        return false;
    return applies_to_host(rule, &request->host, url_port(&request->url)) &&
           matches_method(rule, method);
}

static void keep_strictest(struct judged_request *request, enum request_action action,
                           size_t rule) {
    if (action > request->strictest.action || request->strictest.rule < 0)
        request->strictest = (struct request_verdict){action, (int)rule};
}

static void judge_as(const struct request_rules *rules, struct judged_request *request,
                     const char *method) {
    for (enum path_reading reading = PATH_EXACT; reading < PATH_READINGS; reading++) {
        for (size_t i = 0; i < rules->count; i++) {
            const struct rule *rule = &rules->rules[i];
            if (!applies_to_request(rule, request, method))
                continue;
            if (rule->action == REQUEST_FLAG && matches_place(rule, PATTERN_WIDE, request, reading))
                keep_strictest(request, REQUEST_FLAG, i);
            if (!matches_place(rule, reach_to_decide(rule), request, reading))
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

static void add_method(json_t *methods, const char *method) {
    if (method)
        json_object_set_new(methods, method, json_true());
}

json_t *request_rules_methods_of(const json_t *request, const struct request_body *body) {
    static const char *const overrides[] = {"PUT", "PATCH", "DELETE"};
    struct span query = url_split(json_span(json_object_get(request, "url"))).query;
    json_t *methods = json_object(), *value;
    json_auto_t *in_fields = json_object();
    const char *name;
    add_method(methods, json_text_or(request, "method", ""));
    json_object_foreach (json_object_get(request, "headers"), name, value)
        if (strncasecmp(name, "x-http-method", 13) == 0 ||
            strcasecmp(name, "x-method-override") == 0)
            add_method(methods, json_string_value(value));
    bool is_readable = request_fields_each(query, body, collect_method, in_fields);
    bool is_form = body->kind == BODY_FORM || body->kind == BODY_MULTIPART;
    bool may_hide_one =
        !is_readable && (is_form || span_contains(bytes_span(&body->bytes), "_method"));
    may_hide_one |= json_object_size(in_fields) == MAX_OTHER_METHODS;
    json_object_update(methods, in_fields);
    for (size_t i = 0; may_hide_one && i < COUNT(overrides); i++)
        add_method(methods, overrides[i]);
    if (span_equals_nocase(json_span(json_object_get(request, "method")), "HEAD"))
        add_method(methods, "GET");
    return methods;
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
    json_auto_t *methods = request_rules_methods_of(request, body);
    const char *method;
    json_t *present;
    json_object_foreach (methods, method, present)
        judge_as(rules, &judged, method);
    path_readings_clear(&judged.path);
    return judged.strictest;
}

static bool is_for_websockets(const struct rule *rule) {
    return !request_action_permits(rule->action) || rule->scheme[0] == 'w' ||
           (!rule->scheme[0] && !rule->methods.count);
}

bool request_rules_limit_websockets(const struct request_rules *rules, const struct host *host,
                                    int port) {
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = &rules->rules[i];
        if (!applies_to_host(rule, host, port) || !is_for_websockets(rule))
            continue;
        if (!request_action_permits(rule->action))
            return true;
        if (covers_every_path(rule))
            return false;
    }
    return false;
}

static bool decides_websocket(const struct rule *rule, const struct judged_request *request,
                              enum path_reading reading) {
    if (request_action_permits(rule->action))
        return matches_place(rule, PATTERN_NARROW, request, reading);
    return path_matches(&rule->path, PATTERN_WIDE, &request->path, reading);
}

struct request_verdict request_rules_judge_websocket(const struct request_rules *rules,
                                                     const struct host *host, int port,
                                                     struct span address) {
    struct judged_request judged = {.url = url_split(address),
                                    .body = &(struct request_body){0},
                                    .strictest = {REQUEST_ALLOW, -1}};
    judged.path = path_read(judged.url.path);
    for (enum path_reading reading = PATH_EXACT; reading < PATH_READINGS; reading++) {
        for (size_t i = 0; i < rules->count; i++) {
            const struct rule *rule = &rules->rules[i];
            if (!applies_to_host(rule, host, port))
                continue;
            if (rule->action == REQUEST_FLAG &&
                path_matches(&rule->path, PATTERN_WIDE, &judged.path, reading))
                keep_strictest(&judged, REQUEST_FLAG, i);
            if (!is_for_websockets(rule) || !decides_websocket(rule, &judged, reading))
                continue;
            keep_strictest(&judged,
                           request_action_permits(rule->action) ? rule->action : REQUEST_BLOCK, i);
            break;
        }
    }
    path_readings_clear(&judged.path);
    return judged.strictest;
}

struct request_verdict request_rules_judge_host(const struct request_rules *rules,
                                                const struct host *host, int port) {
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = &rules->rules[i];
        if (!applies_to_host(rule, host, port))
            continue;
        if (rule->action < REQUEST_BLOCK)
            break;
        if (covers_every_path(rule) && !rule->scheme[0] && !rule->methods.count)
            return (struct request_verdict){REQUEST_BLOCK, (int)i};
    }
    return (struct request_verdict){REQUEST_ALLOW, -1};
}

static struct span longest_word(const char *text) {
    struct span longest = {text, 0};
    for (size_t len; *text; text += len ?: 1) {
        len = strspn(text, "abcdefghijklmnopqrstuvwxyz");
        if (len > longest.len)
            longest = (struct span){text, len};
    }
    return longest;
}

/* No reading of a path joins letters that were apart, unless it decodes an escape. So a path that
 * matches has an escape, or else the start of the pattern's word in some mix of cases. */
static bool add_path_clues(json_t *clues, const struct rule *rule) {
    struct span word = longest_word(rule->path.as[PATH_LOOSE]);
    size_t len = word.len < CLUE_LETTERS ? word.len : CLUE_LETTERS;
    if (len < CLUE_LETTERS - 1)
        return false;
    json_object_set_new(clues, "%", json_true());
    for (unsigned capitals = 0; capitals < 1U << len; capitals++) {
        char clue[CLUE_LETTERS + 1] = {0};
        for (size_t i = 0; i < len; i++)
            clue[i] = (char)(capitals >> i & 1 ? toupper(word.data[i]) : word.data[i]);
        json_object_set_new(clues, clue, json_true());
    }
    return true;
}

/* A name has one canonical spelling, but an address has several. */
static bool add_host_clue(json_t *clues, const struct rule *rule) {
    AUTO_FREE char *host = memory_text(host_pattern_format(&rule->host).text);
    struct span word = longest_word(host);
    return word.len && !strchr(host, '[') &&
           json_object_setn_new(clues, word.data, word.len, json_true()) == 0;
}

/* A rule that sleeps has to see the responses of other hosts than its own. */
json_t *request_rules_clues(const struct request_rules *rules) {
    json_auto_t *clues = json_object();
    for (const struct rule *rule = rules->rules; rule < rules->rules + rules->count; rule++) {
        if (rule->after.count)
            return NULL;
        if (rule->action != REQUEST_ALLOW && !add_path_clues(clues, rule) &&
            !add_host_clue(clues, rule))
            return NULL;
    }
    return json_object_size(clues) <= MAX_CLUES ? json_incref(clues) : NULL;
}
