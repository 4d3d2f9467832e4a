#include "orchestrator/server/sessions/admission.h"

#include "base/clock.h"
#include "base/memory.h"
#include "identity/net/host.h"
#include "identity/net/proxy.h"
#include "identity/policy/extension_rules.h"
#include "identity/policy/policy.h"
#include "orchestrator/data/disk.h"
#include "orchestrator/fleet/config/packages.h"
#include "orchestrator/fleet/fleet.h"
#include "orchestrator/fleet/nodes/peer_sessions.h"
#include "orchestrator/server/access/extension_store.h"
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/access/secret_store.h"
#include "orchestrator/server/sessions/session_options.h"
#include "orchestrator/server/sessions/sessions.h"
#include "profiles/context.h"

bool admission_is_full(const struct server *server) {
    return !server->stopping && (int64_t)sessions_count(server->sessions, NULL, NULL) >=
                                    json_int_or(server->settings, "maxSessions", 0);
}

bool admission_has_room(const struct server *server, struct error *err) {
    int64_t limit = json_int_or(server->settings, "maxSessions", 0);
    if (server->stopping)
        return error_set(err, ERR_UNAVAILABLE, "the server is stopping; try again %s",
                         server->fleet ? "at another node" : "once it is back");
    if (!disk_has_room(server, err) || !fleet_may_admit(server->fleet, err))
        return false;
    return !admission_is_full(server) ||
           error_set(err, ERR_LIMIT,
                     "the server is running its limit of %lld sessions; end one, try again later, "
                     "or raise --max-sessions",
                     (long long)limit);
}

static bool check_options(const json_t *policy, const json_t *options, struct error *err) {
    const char *identity = json_text_at(policy, "name");
    int64_t seconds = json_int_or(policy, "limits.timeoutSeconds", POLICY_MAX_SECONDS);
    if (json_int_or(options, "timeout", 0) > seconds)
        return error_set(
            err, ERR_INVALID,
            "timeout: the identity \"%s\" allows at most %lld seconds; ask for less, or "
            "raise limits.timeoutSeconds in its policy",
            identity, (long long)seconds);
    /* Keeping a login is what POST /v1/contexts makes a context for, unless the policy says no. */
    bool is_made = context_is_generated(json_text_or(options, "browserSettings.context.id", ""));
    return !json_bool_or(options, "browserSettings.context.persist", false) ||
           json_bool_or(policy, "profile.persist", is_made) ||
           error_set(err, ERR_INVALID,
                     "persist: the identity \"%s\" does not keep what sessions change; set "
                     "profile.persist in its policy",
                     identity);
}

/* A proxy without its password would fail every request, so that is said now. */
static bool check_proxies(const json_t *policy, const json_t *secrets, struct error *err) {
    size_t index;
    json_t *entry;
    struct proxy proxy;
    json_array_foreach (json_at(policy, "egress.proxies"), index, entry)
        if (!proxy_from_entry(entry, secrets, &proxy, err))
            return false;
    return true;
}

bool admission_check_identity_room(const struct server *server, const json_t *terms,
                                   struct error *err) {
    const char *identity = json_text_at(terms, "policy.name");
    int64_t sessions = json_int_or(terms, "policy.limits.sessions", INT64_MAX);
    size_t elsewhere = server->fleet && sessions < INT64_MAX
                           ? peer_sessions_count(server->fleet->roster, identity)
                           : 0;
    if ((int64_t)(sessions_count(server->sessions, "identity", identity) + elsewhere) >= sessions)
        return error_set(err, ERR_LIMIT,
                         "the identity \"%s\" is running its limit of %lld sessions; end one, or "
                         "raise limits.sessions in its policy",
                         identity, (long long)sessions);
    return true;
}

bool admission_awaits_fleet(const struct server *server, const json_t *terms) {
    return server->fleet && !server->stopping &&
           (json_at(terms, "policy.limits.sessions") || admission_is_full(server)) &&
           !peer_sessions_is_fresh(server->fleet->roster);
}

/* A 503, since balancers retry that elsewhere, and seldom a 429. */
bool admission_check_best_node(const struct server *server, struct error *err) {
    return !server->fleet || !admission_is_full(server) ||
           !peer_sessions_has_room(server->fleet->roster) ||
           error_set(
               err, ERR_UNAVAILABLE,
               "the node %s is running its limit of sessions, and another has room; try again",
               server->fleet->node);
}

static json_t *find_policy(const struct server *server, const json_t *key, const json_t *options,
                           struct error *err) {
    const json_t *own = json_object_get(key, "identities");
    const char *only = json_array_size(own) == 1 ? json_string_value(json_array_get(own, 0)) : NULL;
    const char *identity = json_text_or(options, "identity", only ? only : "default");
    if (!key_role(key) || !key_opens(key, identity)) {
        error_set(err, ERR_DENIED,
                  "this key does not open the identity \"%s\"; name one that it does", identity);
        return NULL;
    }
    json_t *policy = identities_policy(server, identity);
    if (!policy)
        identities_not_found(identity, err);
    return policy;
}

json_t *admission_decide(struct server *server, const json_t *key, json_t *options,
                         enum admit_as as, struct error *err) {
    if (!session_options_check(options, err))
        return NULL;
    json_auto_t *policy = find_policy(server, key, options, err);
    json_auto_t *secrets = policy ? secret_store_open(server, policy, err) : NULL;
    if (!secrets || !check_options(policy, options, err) || !check_proxies(policy, secrets, err) ||
        !extension_rules_check(policy, extension_store_list(server, json_text_at(policy, "name")),
                               err))
        return NULL;
    if (!packages_check(server->fleet, extension_store_list(server, json_text_at(policy, "name")),
                        err))
        return NULL;
    const json_t *context = json_at(options, "browserSettings.context");
    bool persist =
        as == ADMIT_LOGIN ||
        json_bool_or(context ? context : json_object_get(policy, "profile"), "persist", false);
    int64_t now = clock_wall_ms();
    int64_t seconds = json_int_or(
        options, "timeout", json_int_or(policy, "limits.timeoutSeconds", POLICY_TIMEOUT_SECONDS));
    json_t *session = json_pack(
        "{sO ss ss sn sb ss sn sn ss sb sO* sO* s{}}", "identity", json_at(policy, "name"), "key",
        key_name(key), "status", "PENDING", "endReason", "sealed", false, "createdAt",
        clock_format(now).text, "startedAt", "endedAt", "expiresAt",
        clock_format(now + seconds * 1000).text, "keepAlive",
        json_bool_or(options, "keepAlive", false), "userMetadata", json_at(options, "userMetadata"),
        "browserSettings", json_at(options, "browserSettings"), "usage");
    if (as == ADMIT_LOGIN)
        json_put(session, "login", json_true());
    int64_t days = json_int_or(policy, "recording.retentionDays", 0);
    if (days)
        json_put(session, "retainUntil",
                 json_string(clock_format(now + (seconds + days * 86400) * 1000).text));
    json_object_set(session, "policyApplied",
                    json_object_get(server->applied, json_text_at(policy, "name")));
    json_object_set(session, "keyIssuer", json_object_get(key, "issuer"));
    json_put(
        session, "context",
        json_pack("{ss sb}", "id", json_text_or(context, "id", "default"), "persist", persist));
    return json_pack("{ss sO so sO sI si sO* so}", "type", "begin", "secrets", secrets, "session",
                     session, "policy", policy, "timeoutSeconds", (json_int_t)seconds, "serverPort",
                     server->port, "allowedDomains",
                     json_at(options, "browserSettings.allowedDomains"), "launch",
                     extension_store_launch_settings(server, policy,
                                                     json_at(options, "browserSettings.viewport")));
}
