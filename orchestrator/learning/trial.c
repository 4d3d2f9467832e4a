#include "orchestrator/learning/trial.h"

#include "base/memory.h"
#include "orchestrator/learning/past_session.h"

#define WHAT_LIMIT 300

struct trial {
    const struct policy *policy;
    struct egress *egress;
    json_int_t requests, approvals, refusals;
    /* Of the present session. */
    json_t *listed; /* by their words */
    json_int_t count;
    size_t downloads, uploads;
};

static void add_refusal(struct trial *trial, const json_t *entry, const char *what,
                        const char *rule) {
    json_auto_t *words = json_pack("{so so}", "what", json_clean_span(span_of(what), WHAT_LIMIT),
                                   "rule", json_clean(rule));
    AUTO_FREE char *key = json_compact(words);
    trial->count++;
    if (!json_object_get(trial->listed, key) &&
        json_object_size(trial->listed) < TRIAL_MAX_LISTED) {
        json_object_set(words, "seq", json_at(entry, "seq"));
        json_object_set(words, "ms", json_at(entry, "ms"));
        json_object_set(trial->listed, key, words);
    }
    json_t *listed = json_object_get(trial->listed, key);
    json_object_set_new(listed, "count", json_integer(json_int_or(listed, "count", 0) + 1));
}

/* No name is looked up again: it has the addresses that it had, unless the policy gives it one. */
static struct egress_verdict judge_egress(const struct trial *trial,
                                          const struct past_request *request) {
    const struct host *host = &request->host;
    struct egress_verdict verdict = egress_judge_host(trial->egress, host, request->port);
    struct address address;
    if (!verdict.allowed || egress_proxy_for(trial->egress, host, request->port))
        return verdict;
    if (egress_mapped_address(trial->egress, host, &address))
        return egress_judge_address(trial->egress, host, request->port, &address);
    size_t index;
    json_t *written;
    json_array_foreach (request->addresses, index, written) {
        if (json_is_string(written) && address_parse(json_string_value(written), &address))
            verdict = egress_judge_address(trial->egress, host, request->port, &address);
        if (verdict.allowed)
            break;
    }
    return verdict;
}

static void on_request(void *user, const struct past_request *request) {
    struct trial *trial = user;
    struct egress_verdict egress = judge_egress(trial, request);
    trial->requests++;
    if (egress.allowed && request->verdict.action < REQUEST_BLOCK) {
        trial->approvals += request->verdict.action == REQUEST_APPROVE;
        return;
    }
    AUTO_FREE char *rule = memory_format("requests[%d]", request->verdict.rule);
    AUTO_FREE char *what =
        memory_format("%s %.*s", request->is_websocket ? "WebSocket" : request->method,
                      (int)strcspn(request->url, "?"), request->url);
    add_refusal(trial, request->entry, what, egress.allowed ? rule : egress.rule);
}

static void on_file(void *user, const json_t *entry) {
    struct trial *trial = user;
    const char *type = json_text_at(entry, "type"), *name = json_text_at(entry, "name");
    bool is_download = text_equals(type, "download");
    const struct file_rules *rules =
        is_download ? &trial->policy->downloads : &trial->policy->uploads;
    size_t *count = is_download ? &trial->downloads : &trial->uploads;
    struct error err;
    if (file_rules_allow_name(rules, name, *count, &err) &&
        file_rules_allow_size(rules, json_int_or(entry, "size", 0), &err)) {
        ++*count;
        return;
    }
    AUTO_FREE char *what = memory_format("%s %s", type, name ?: "");
    add_refusal(trial, entry, what, err.message);
}

static json_t *describe_session(const struct trial *trial, const json_t *session) {
    json_t *result = json_copy((json_t *)session), *refusal;
    const char *key;
    json_object_update_new(result, json_pack("{sI s[]}", "count", trial->count, "refusals"));
    json_object_foreach (trial->listed, key, refusal)
        json_array_append(json_at(result, "refusals"), refusal);
    return result;
}

static json_t *try_sessions(struct trial *trial, int sessions_fd, const json_t *sessions,
                            struct error *err) {
    static const struct past_events events = {on_request, on_file};
    json_auto_t *results = json_array();
    json_int_t refused = 0;
    size_t index;
    json_t *session;
    json_array_foreach (sessions, index, session) {
        json_object_clear(trial->listed);
        trial->count = 0;
        trial->downloads = trial->uploads = 0;
        if (!past_session_read(sessions_fd, json_text_or(session, "id", ""), trial->policy, &events,
                               trial, err))
            return NULL;
        trial->refusals += trial->count;
        if (trial->count && refused++ < TRIAL_MAX_SESSIONS_LISTED)
            json_array_append_new(results, describe_session(trial, session));
    }
    return json_pack("{sI sI sI sI sI sO}", "sessions", (json_int_t)json_array_size(sessions),
                     "requests", trial->requests, "approvals", trial->approvals, "refusals",
                     trial->refusals, "sessionsRefused", refused, "results", results);
}

json_t *trial_run(int sessions_fd, const json_t *sessions, const struct policy *policy,
                  struct error *err) {
    json_auto_t *listed = json_object();
    struct trial trial = {policy, egress_new(&policy->egress, err), .listed = listed};
    json_t *result = trial.egress ? try_sessions(&trial, sessions_fd, sessions, err) : NULL;
    egress_free(trial.egress);
    return result;
}
