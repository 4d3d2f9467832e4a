/* The policy's `requests`: what may be done on a host, by method, path and fields. Servers differ
 * in how they read a request, so it is judged under each likely reading, and the strictest verdict
 * counts. No I/O. */
#pragma once
#include "identity/net/host.h"
#include "identity/requests/request_body.h"

/* Each is stricter than the one before. */
enum request_action { REQUEST_ALLOW, REQUEST_FLAG, REQUEST_APPROVE, REQUEST_BLOCK, REQUEST_END };
extern const char *const request_action_names[];

/* A rule as the policy has it. */
struct request_rule {
    struct text_list methods; /* any method if it is empty */
    const char *url;
    struct text_map fields;
    struct text_list after; /* hosts; the rule sleeps until the session has loaded from one */
    enum request_action action;
};

struct request_rule_list {
    const struct request_rule *items;
    size_t count;
};

struct request_verdict {
    enum request_action action;
    int rule; /* its index; -1 if none matched */
};

/* A list of rules with their URLs parsed, and which of them still sleep. */
struct request_rules;

static inline bool request_action_permits(enum request_action action) {
    return action <= REQUEST_FLAG;
}

bool request_rules_check_url(json_t *value, struct error *err);    /* a schema's `check` */
bool request_rules_check_method(json_t *value, struct error *err); /* the same */
bool request_rules_check_after(json_t *value, struct error *err);  /* the same */

/* Keeps what the rules of `list` point to. */
struct request_rules *request_rules_new(const struct request_rule_list *list, struct error *err);
void request_rules_free(struct request_rules *rules);

/* The index of a rule that sleeps until the session loads from this host, or -1. */
int request_rules_find_waiting(const struct request_rules *rules, const struct host *host,
                               int port);
void request_rules_wake(struct request_rules *rules, int rule);
/* Whether that rule stands in the way of any request to this host. */
bool request_rules_restricts_host(const struct request_rules *rules, int rule,
                                  const struct host *host, int port);

/* Frameworks let a header or a field stand for the method, and answer HEAD as they do GET. This
 * gives every method that a site may read the request as, as the keys of a new object. In both,
 * `request` is CDP's: {url, method, headers}. */
json_t *request_rules_methods_of(const json_t *request, const struct request_body *body);
struct request_verdict request_rules_judge(const struct request_rules *rules, const json_t *request,
                                           const struct request_body *body);

/* A WebSocket's messages are not seen and may do anything. So a rule that refuses something at its
 * path refuses it, whatever the rule's methods and fields, and a rule allows it only with the
 * scheme ws or wss, or with neither scheme nor methods. `address` is a URL or starts at the path.
 */
struct request_verdict request_rules_judge_websocket(const struct request_rules *rules,
                                                     const struct host *host, int port,
                                                     struct span address);
/* Whether any WebSocket to this host could be refused, so that its path has to be found out. */
bool request_rules_limit_websockets(const struct request_rules *rules, const struct host *host,
                                    int port);
/* A refusal if the rules permit nothing at all on this host. A mere connection to it could still
 * carry data, in the host's name or in a protocol that is not HTTP. */
struct request_verdict request_rules_judge_host(const struct request_rules *rules,
                                                const struct host *host, int port);

/* Texts of which a URL in the browser's canonical form has at least one, if the rules can do
 * anything but allow its request. Gives them as the keys of a new object, or NULL if any URL may
 * matter. */
json_t *request_rules_clues(const struct request_rules *rules);
