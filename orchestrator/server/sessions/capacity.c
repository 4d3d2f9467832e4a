#include "orchestrator/server/sessions/capacity.h"

#include "base/memory.h"

struct capacity {
    const struct settings *settings;
    const struct registry *registry;
    struct disk *disk;
    struct cluster *cluster;
    const struct identities *identities;
    bool is_closed;
};

struct capacity *capacity_new(const struct settings *settings, struct registry *registry,
                              struct disk *disk, struct cluster *cluster,
                              const struct identities *identities) {
    struct capacity *capacity = memory_new(sizeof *capacity);
    *capacity = (struct capacity){settings, registry, disk, cluster, identities, false};
    return capacity;
}

void capacity_close(struct capacity *capacity) {
    capacity->is_closed = true;
}

bool capacity_is_closed(const struct capacity *capacity) {
    return capacity->is_closed;
}

bool capacity_is_full(const struct capacity *capacity) {
    return !capacity->is_closed &&
           (int64_t)registry_count(capacity->registry) >= capacity->settings->max_sessions;
}

bool capacity_check(const struct capacity *capacity, struct error *err) {
    if (capacity->is_closed)
        return error_set(err, ERR_UNAVAILABLE, "the server is stopping; try again %s",
                         capacity->cluster->retry_advice);
    if (!disk_has_room(capacity->disk, err) || !identities_check_ready(capacity->identities, err))
        return false;
    if (capacity_is_full(capacity))
        return error_set(
            err, ERR_LIMIT,
            "the server is running its limit of %lld sessions; end one, try again later, "
            "or raise the setting maxSessions",
            (long long)capacity->settings->max_sessions);
    return true;
}

bool capacity_needs_refresh(const struct capacity *capacity, const struct policy *policy) {
    if (capacity->is_closed)
        return false;
    if (policy->limits.sessions == LIMITS_ANY_SESSIONS && !capacity_is_full(capacity))
        return false;
    return !capacity->cluster->ops->is_fresh(capacity->cluster);
}

bool capacity_check_identity(const struct capacity *capacity, const struct policy *policy,
                             struct error *err) {
    if (policy->limits.sessions == LIMITS_ANY_SESSIONS)
        return true;
    size_t here = registry_count_of_identity(capacity->registry, policy->name);
    size_t elsewhere = capacity->cluster->ops->count_sessions(capacity->cluster, policy->name);
    if ((int64_t)(here + elsewhere) < policy->limits.sessions)
        return true;
    return error_set(err, ERR_LIMIT,
                     "the identity \"%s\" is running its limit of %lld sessions; end one, or "
                     "raise limits.sessions in its policy",
                     policy->name, (long long)policy->limits.sessions);
}

/* The refusal is a 503, because balancers retry that at another node, and seldom a 429. */
bool capacity_check_best_node(const struct capacity *capacity, struct error *err) {
    const struct cluster *cluster = capacity->cluster;
    if (!capacity_is_full(capacity) || !cluster->ops->has_room(cluster))
        return true;
    return error_set(
        err, ERR_UNAVAILABLE,
        "the node %s is running its limit of sessions, and another has room; try again",
        cluster->node);
}

json_t *capacity_describe_node(const struct capacity *capacity) {
    json_t *sessions = json_array();
    REGISTRY_FOREACH(session, capacity->registry) {
        if (session->state == SESSION_ENDING)
            continue;
        json_t *record = active_session_document(session);
        json_object_del(record, "files");
        json_array_append_new(
            sessions, json_pack("{so sO*}", "record", record, "attention", session->attention));
    }
    struct error no_room;
    return json_pack("{sb so}", "hasRoom", capacity_check(capacity, &no_room), "sessions",
                     sessions);
}
