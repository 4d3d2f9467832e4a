#include "tests/orchestrator/server/sessions/fixture.h"

struct fixture fixture;

static struct scratch folder;
static struct data_folder data;
static struct config_store config;
static json_t *content;
static done_fn *on_refreshed;
static void *refresh_user;

static bool check_config_fresh(const struct config_store *store, struct error *err) {
    return !fixture.is_config_stale || error_set(err, ERR_UNAVAILABLE, "the config is stale");
}

static bool is_fresh(struct cluster *cluster) {
    return !fixture.is_cluster_stale;
}

static void refresh(struct cluster *cluster, done_fn *on_fresh, void *user) {
    fixture.refreshes++;
    on_refreshed = on_fresh;
    refresh_user = user;
}

void fixture_finish_refresh(void) {
    fixture.is_cluster_stale = false;
    on_refreshed(refresh_user, NULL);
}

static size_t count_sessions(const struct cluster *cluster, const char *identity) {
    return fixture.sessions_elsewhere;
}

static bool has_room(const struct cluster *cluster) {
    return fixture.has_room_elsewhere;
}

static size_t count_forwarded(const struct cluster *cluster) {
    return fixture.forwarded;
}

static void begin_draining(struct cluster *cluster) {
}

void fixture_open(void) {
    static const struct config_store_ops config_ops = {.check_fresh = check_config_fresh};
    static const struct cluster_ops cluster_ops = {.is_fresh = is_fresh,
                                                   .refresh = refresh,
                                                   .count_sessions = count_sessions,
                                                   .has_room = has_room,
                                                   .count_forwarded = count_forwarded,
                                                   .begin_draining = begin_draining};
    struct error err;
    cr_assert_geq(sodium_init(), 0);
    folder = scratch_new();
    cr_assert(data_folder_open(&data, folder.path, NULL, &err), "%s", err.message);
    content = unit_json("{'identities': {}}");
    config = (struct config_store){.ops = &config_ops, .content = content};
    fixture = (struct fixture){
        .loop = uv_default_loop(),
        .settings = {.max_sessions = 2, .queue_length = 4, .queue_seconds = 60},
        .registry = registry_new(),
        .cluster = {.ops = &cluster_ops, .node = "one", .retry_advice = "elsewhere"},
    };
    fixture.identities = identities_new(fixture.loop, &config, NULL, &data, NULL);
    fixture.capacity =
        capacity_new(&fixture.settings, fixture.registry, disk_new(fixture.loop, &data, 1),
                     &fixture.cluster, fixture.identities);
}

void fixture_close(void) {
    scratch_remove(&folder);
}

const struct policy *fixture_apply(const char *policy) {
    json_auto_t *document = unit_json(policy);
    const char *name = json_text_at(document, "name");
    json_object_set_new(json_at(content, "identities"), name,
                        json_pack("{sO}", "policy", document));
    SUBSCRIBERS_EMIT(&config.subscribers, config_events, on_identity_changed, name);
    const struct identity *identity = identities_find(fixture.identities, name);
    cr_assert_not_null(identity, "the policy was refused: %s", policy);
    return identity->policy;
}

struct active_session *fixture_run(const char *key, const char *identity) {
    static int number;
    json_t *record = json_pack("{so ss ss}", "id", json_sprintf("one-%d", ++number), "key", key,
                               "identity", identity);
    struct active_session *session = active_session_new(fixture.loop, record, NULL, NULL);
    registry_add(fixture.registry, session);
    registry_mark_started(fixture.registry, session);
    active_session_unref(session);
    return session;
}

void fixture_end(struct active_session *session) {
    registry_end(fixture.registry, session, "released", NULL, NULL);
}

void fixture_settle(void) {
    for (int turn = 0; turn < 4; turn++)
        uv_run(fixture.loop, UV_RUN_NOWAIT);
}
