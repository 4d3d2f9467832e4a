#include "orchestrator/learning/learner.h"

#include "base/memory.h"
#include "base/url.h"
#include "identity/net/path_pattern.h"
#include "orchestrator/learning/past_session.h"
#include "orchestrator/learning/write_patterns.h"

struct file_kinds {
    json_t *extensions; /* each under its own name */
    bool has_unnamed;   /* a file had no extension, so no list of them would allow it */
};

struct learner {
    const struct policy *policy;
    size_t session;
    json_t *hosts;  /* each under its own name */
    json_t *writes; /* for each rule, those that it allowed; then those that no rule matched */
    struct file_kinds downloads, uploads;
    bool has_too_many;
};

static void add_to_set(json_t *set, const char *text) {
    json_object_set_new(set, text, json_string(text));
}

static int compare_texts(const json_t *a, const json_t *b, void *user) {
    (void)user;
    return strcmp(json_string_value(a), json_string_value(b));
}

static json_t *sorted(const json_t *set) {
    return json_sorted_values(set, SIZE_MAX, compare_texts, NULL);
}

static void add_write(struct learner *learner, const struct past_request *request,
                      const char *method) {
    struct url url = url_split(span_of(request->url));
    size_t rule =
        request->verdict.rule < 0 ? learner->policy->requests.count : (size_t)request->verdict.rule;
    AUTO_FREE char *origin =
        memory_format("%.*s://%s", (int)url.scheme.len, url.scheme.data,
                      host_format(&request->host, url.port.len ? request->port : 0).text);
    learner->has_too_many |= !write_patterns_add(json_array_get(learner->writes, rule), method,
                                                 origin, url.path, learner->session);
}

static void on_request(void *user, const struct past_request *request) {
    struct learner *learner = user;
    add_to_set(learner->hosts, host_format(&request->host, request->port).text);
    if (request->verdict.action != REQUEST_ALLOW || learner->has_too_many)
        return;
    if (request->is_websocket) {
        add_write(learner, request, "");
        return;
    }
    json_auto_t *methods = request_rules_methods_of(request->request, &request->body);
    const char *written;
    json_t *present;
    struct error err;
    json_object_foreach (methods, written, present) {
        json_auto_t *method = json_string(written);
        if (request_rules_check_method(method, &err) &&
            !url_method_reads(json_string_value(method)))
            add_write(learner, request, json_string_value(method));
    }
}

static void on_file(void *user, const json_t *entry) {
    struct learner *learner = user;
    bool is_download = text_equals(json_text_at(entry, "type"), "download");
    struct file_kinds *kinds = is_download ? &learner->downloads : &learner->uploads;
    json_auto_t *extension = json_string(strrchr(json_text_or(entry, "name", ""), '.'));
    struct error err;
    if (extension && file_rules_check_type(extension, &err))
        add_to_set(kinds->extensions, json_string_value(extension));
    else
        kinds->has_unnamed = true;
}

static void set_file_kinds(json_t *document, const char *section, const struct file_kinds *kinds) {
    if (kinds->has_unnamed)
        return;
    AUTO_FREE char *types = memory_format("%s.types", section);
    if (json_object_size(kinds->extensions))
        json_put(document, types, sorted(kinds->extensions));
    else
        json_put(document, section, json_pack("{sb}", "allow", false));
}

/* Takes `rule`. A second copy of a rule would never decide anything. */
static void add_rule(json_t *rules, json_t *rule) {
    json_auto_t *own = rule;
    for (size_t i = 0; i < json_array_size(rules); i++)
        if (json_equal(json_array_get(rules, i), own))
            return;
    json_array_append(rules, own);
}

/* Each learned rule keeps the conditions of `wide`, and is no wider than it. */
static void add_write_rules(json_t *rules, const json_t *writes, const json_t *wide) {
    json_auto_t *learned = write_patterns_finish(writes);
    struct span bounds = url_split(json_span(json_at(wide, "url"))).path;
    size_t index;
    json_t *rule;
    json_array_foreach (learned, index, rule) {
        struct span url = json_span(json_at(rule, "url")), path = url_split(url).path;
        if (bounds.len && !path_is_within(bounds, path))
            json_put(rule, "url",
                     json_sprintf("%.*s%.*s", (int)(url.len - path.len), url.data, (int)bounds.len,
                                  bounds.data));
        if (!json_array_size(json_at(rule, "methods")))
            json_object_del(rule, "methods");
        json_object_update_missing(rule, (json_t *)wide);
        add_rule(rules, json_incref(rule));
    }
}

static void add_read_rule(json_t *rules, const json_t *wide) {
    static const char *const reads[] = {"GET", "HEAD", "OPTIONS"};
    const json_t *given = json_at(wide, "methods");
    json_auto_t *rule = json_pack("{s[]}", "methods");
    for (size_t i = 0; i < COUNT(reads); i++)
        if (!json_array_size(given) || json_lists(given, reads[i]))
            json_array_append_new(json_at(rule, "methods"), json_string(reads[i]));
    json_object_update_missing(rule, (json_t *)wide);
    struct span scheme = url_split(json_span(json_at(wide, "url"))).scheme;
    if (json_array_size(json_at(rule, "methods")) && !span_starts(scheme, "ws"))
        add_rule(rules, json_incref(rule));
}

static json_t *write_rules(const struct learner *learner) {
    json_auto_t *anything = json_pack("{ss ss}", "url", "*/*", "action", "allow");
    json_auto_t *nothing = json_pack("{ss ss}", "url", "*/*", "action", "block");
    const json_t *before = json_at(learner->policy->document, "requests");
    json_t *rules = json_array();
    for (size_t i = 0; i < json_array_size(learner->writes); i++) {
        json_t *rule = json_array_get(before, i) ?: anything;
        if (json_equal(rule, nothing))
            break;
        if (!text_equals(json_text_at(rule, "action"), "allow")) {
            add_rule(rules, json_incref(rule));
            continue;
        }
        add_read_rule(rules, rule);
        add_write_rules(rules, json_array_get(learner->writes, i), rule);
    }
    json_array_append(rules, nothing);
    return rules;
}

static json_t *write_policy(const struct learner *learner) {
    json_t *document = json_deep_copy(learner->policy->document);
    json_put(document, "egress.allow", sorted(learner->hosts));
    json_put(document, "requests", write_rules(learner));
    set_file_kinds(document, "downloads", &learner->downloads);
    set_file_kinds(document, "uploads", &learner->uploads);
    return document;
}

json_t *learner_run(int sessions_fd, const json_t *sessions, const struct policy *policy,
                    struct error *err) {
    static const struct past_events events = {on_request, on_file};
    json_auto_t *hosts = json_object(), *writes = json_array();
    json_auto_t *downloaded = json_object(), *uploaded = json_object();
    struct learner learner = {policy, 0, hosts, writes, {downloaded, false}, {uploaded, false},
                              false};
    for (size_t i = 0; i <= policy->requests.count; i++)
        json_array_append_new(writes, json_object());
    for (; learner.session < json_array_size(sessions); learner.session++)
        if (!past_session_read(sessions_fd,
                               json_text_or(json_array_get(sessions, learner.session), "id", ""),
                               policy, &events, &learner, err))
            return NULL;
    if (learner.has_too_many) {
        error_set(err, ERR_TOO_LARGE, "they wrote to over %d paths; choose fewer with since",
                  WRITE_PATTERNS_MAX);
        return NULL;
    }
    return json_pack("{so sI}", "policy", write_policy(&learner), "sessions",
                     (json_int_t)learner.session);
}
