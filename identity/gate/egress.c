#include "identity/gate/egress.h"

#include "base/memory.h"
#include "base/text.h"

struct egress {
    struct host_list allow, deny, allow_private;
    const struct egress_policy *policy;
};

struct egress *egress_new(const struct egress_policy *policy, struct error *err) {
    struct egress *egress = memory_new(sizeof *egress);
    egress->policy = policy;
    if (host_list_init(&egress->allow, &policy->allow, err) &&
        host_list_init(&egress->deny, &policy->deny, err) &&
        host_list_init(&egress->allow_private, &policy->allow_private, err))
        return egress;
    egress_free(egress);
    return NULL;
}

void egress_free(struct egress *egress) {
    if (!egress)
        return;
    host_list_clear(&egress->allow);
    host_list_clear(&egress->deny);
    host_list_clear(&egress->allow_private);
    free(egress);
}

static struct egress_verdict denied_by(const struct host_pattern *entry) {
    struct egress_verdict verdict = {0};
    struct host_text text = host_pattern_format(entry);
    snprintf(verdict.rule, sizeof verdict.rule, "egress.deny: %s", text.text);
    snprintf(verdict.remedy, sizeof verdict.remedy,
             "it matches \"%s\" in egress.deny; remove that entry to reach it", text.text);
    return verdict;
}

struct egress_verdict egress_judge_host(const struct egress *egress, const struct host *host,
                                        int port) {
    const struct host_pattern *entry = host_list_find(&egress->deny, host, port);
    if (entry)
        return denied_by(entry);
    entry = host_list_find(&egress->allow, host, port);
    struct egress_verdict verdict = {.allowed = entry != NULL};
    snprintf(verdict.rule, sizeof verdict.rule, "egress.allow: %s",
             entry ? host_pattern_format(entry).text : "no entry matches");
    if (!entry)
        snprintf(verdict.remedy, sizeof verdict.remedy,
                 "no entry of egress.allow matches it; add \"%s\" to egress.allow",
                 host_format(host, port == 80 || port == 443 ? 0 : port).text);
    return verdict;
}

static const char *find_mapping(const struct text_map *hosts, const char *name) {
    const struct text_pair *best = NULL;
    for (size_t i = 0; i < hosts->count; i++) {
        const struct text_pair *entry = &hosts->items[i];
        if (text_equals(entry->name, name))
            return entry->value;
        bool covers = text_starts(entry->name, "*.") && host_is_within(name, entry->name + 2);
        if (covers && (!best || strlen(entry->name) > strlen(best->name)))
            best = entry;
    }
    return best ? best->value : NULL;
}

bool egress_mapped_address(const struct egress *egress, const struct host *host,
                           struct address *out) {
    const char *mapped = find_mapping(&egress->policy->hosts, host->name);
    return mapped && !host->is_address && address_parse(mapped, out);
}

static const struct host_pattern *find_range(const struct host_list *list,
                                             const struct host *literal, int port) {
    for (size_t i = 0; i < list->count; i++)
        if (list->patterns[i].kind == HOST_RANGE &&
            host_pattern_matches(&list->patterns[i], literal, port))
            return &list->patterns[i];
    return NULL;
}

static bool allows_localhost(const struct egress *egress, const struct host *host, int port) {
    for (size_t i = 0; i < egress->allow.count; i++)
        if (host_is_localhost(&egress->allow.patterns[i].host) &&
            host_pattern_matches(&egress->allow.patterns[i], host, port))
            return true;
    return false;
}

/* `literal` is one of the addresses of `host`. */
static bool names_private_address(const struct egress *egress, const struct host *host, int port,
                                  const struct host *literal) {
    if (find_range(&egress->allow, literal, port) ||
        find_range(&egress->allow_private, literal, port))
        return true;
    if (address_is_loopback(&literal->address) && allows_localhost(egress, host, port))
        return true;
    struct address mapped;
    return egress_mapped_address(egress, host, &mapped) &&
           memcmp(&mapped, &literal->address, sizeof mapped) == 0;
}

struct egress_verdict egress_judge_address(const struct egress *egress, const struct host *host,
                                           int port, const struct address *address) {
    struct host literal = {.is_address = true, .address = *address};
    TEXT_SET(literal.name, address_format(address).text);
    const struct host_pattern *entry = find_range(&egress->deny, &literal, port);
    if (entry)
        return denied_by(entry);
    if (address_is_public(address) || names_private_address(egress, host, port, &literal))
        return egress_judge_host(egress, host, port);
    struct egress_verdict verdict = {.rule = "egress.allowPrivate: no entry matches"};
    if (host->is_address || host_is_localhost(host))
        snprintf(verdict.remedy, sizeof verdict.remedy,
                 "it is not a public address, so the policy has to name it; add \"%s\" to "
                 "egress.allow, or its address to egress.allowPrivate",
                 host_format(host, port).text);
    else
        snprintf(verdict.remedy, sizeof verdict.remedy,
                 "its address %.46s is not public; add \"%.46s\" to egress.allowPrivate",
                 literal.name, literal.name);
    return verdict;
}

const struct proxy_entry *egress_proxy_for(const struct egress *egress, const struct host *host,
                                           int port) {
    for (size_t i = 0; i < egress->policy->proxies.count; i++) {
        const struct proxy_entry *entry = &egress->policy->proxies.items[i];
        if (!entry->hosts.items || host_entries_cover(&entry->hosts, host, port))
            return entry;
    }
    return NULL;
}

void egress_refuse_by_host_rule(struct egress_verdict *verdict, struct request_verdict rule) {
    if (request_action_permits(rule.action))
        return;
    verdict->allowed = false;
    snprintf(verdict->rule, sizeof verdict->rule, "requests[%d]", rule.rule);
    snprintf(
        verdict->remedy, sizeof verdict->remedy,
        "requests[%d] forbids every request to it; put a rule that allows some before that one",
        rule.rule);
}

void egress_refuse_by_rule(struct egress_verdict *verdict, const struct host *host,
                           struct request_verdict rule) {
    if (request_action_permits(rule.action))
        return;
    verdict->allowed = false;
    snprintf(verdict->rule, sizeof verdict->rule, "requests[%d]", rule.rule);
    snprintf(verdict->remedy, sizeof verdict->remedy,
             "a WebSocket could get round requests[%d]; to permit it, put {\"url\": "
             "\"wss://%s/*\", \"action\": \"allow\"} before that rule, or its path for the *",
             rule.rule, host_format(host, 0).text);
}
