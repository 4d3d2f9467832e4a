#include "orchestrator/server/services.h"

#include "orchestrator/server/access/extension_service.h"
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/access/secret_service.h"
#include "orchestrator/server/access/sign_in.h"
#include "orchestrator/server/access/signing_keys.h"
#include "orchestrator/server/access/single_sign_on.h"
#include "orchestrator/server/events/metrics.h"
#include "orchestrator/server/events/webhooks.h"
#include "orchestrator/server/evidence/late_timestamps.h"
#include "orchestrator/server/evidence/sealing.h"
#include "orchestrator/server/hosts/cgroups.h"
#include "orchestrator/server/hosts/pool_supply.h"
#include "orchestrator/server/hosts/vetting.h"
#include "orchestrator/server/records/audit_reader.h"
#include "orchestrator/server/records/evidence_reader.h"
#include "orchestrator/server/records/policy_advice.h"
#include "orchestrator/server/records/reruns.h"
#include "orchestrator/server/records/retention.h"
#include "orchestrator/server/records/reviews.h"
#include "orchestrator/server/sessions/finishing.h"
#include "orchestrator/server/sessions/links.h"
#include "orchestrator/server/sessions/operators.h"
#include "orchestrator/server/sessions/outside_changes.h"
#include "orchestrator/server/sessions/recovery.h"
#include "orchestrator/server/sessions/uploads.h"
#include "orchestrator/server/tools/tool_browsers.h"
#include "orchestrator/server/tools/tool_runner.h"

void services_build_access(struct services *all) {
    struct config_store *config = all->storage->config;
    struct audit_log *audit = all->storage->audit;
    all->keys = keys_new(all->loop, config, audit);
    all->identities = identities_new(all->loop, config, audit, all->data, all->settings->allow);
    all->secrets = secret_service_new(all->loop, config, audit, all->data, all->identities);
    all->extensions = extension_service_new(all->loop, config, audit, all->data, all->identities,
                                            all->settings->sandbox.uid);
    all->sign_ins =
        sign_ins_new(all->loop, config, audit, all->data, all->keys, all->settings->oidc);
    all->single_sign_on = single_sign_on_new(all->loop, all->settings, all->data, audit);
    all->signing_keys = signing_keys_new(config, audit, all->data);
}

static void build_sessions(struct services *all, struct sealer *sealer) {
    uv_loop_t *loop = all->loop;
    const struct settings *settings = all->settings;
    const struct storage *storage = all->storage;
    all->hosts = hosts_new(loop, settings, all->data, all->cgroups, all->identities, all->profiles);
    all->pool = pool_supply_new_pool(loop, settings, all->hosts, all->identities, all->profiles);
    all->registry = registry_new();
    outside_changes_follow(all->registry, all->disk, all->keys, all->identities, storage->sessions);
    all->capacity =
        capacity_new(settings, all->registry, all->disk, storage->cluster, all->identities);
    all->queue = queue_new(loop, settings, all->registry, all->capacity, storage->cluster);
    all->baselines = baselines_new(storage->sessions, all->registry);
    all->lifecycle = lifecycle_new((struct lifecycle_needs){
        .loop = loop,
        .registry = all->registry,
        .pool = all->pool,
        .hosts = all->hosts,
        .cgroups = all->cgroups,
        .profiles = all->profiles,
        .store = storage->sessions,
        .finishing = finishing_new(loop, all->registry, sealer, storage->sessions),
        .baselines = all->baselines,
        .disk = all->disk,
        .data = all->data,
        .server_port = all->address.port,
    });
    all->starting = starting_new((struct starting_needs){
        .loop = loop,
        .identities = all->identities,
        .vetting = vetting_new(loop, &settings->sandbox, all->data->fd),
        .profiles = all->profiles,
        .cluster = storage->cluster,
        .capacity = all->capacity,
        .queue = all->queue,
        .lifecycle = all->lifecycle,
    });
    all->operators = operators_new(all->registry, all->starting, storage->cluster, storage->audit);
    all->links = links_new(loop, all->registry, all->keys, storage->sessions, storage->audit);
    all->uploads = uploads_new(all->data, all->registry, storage->cluster);
}

void services_build_rest(struct services *all) {
    uv_loop_t *loop = all->loop;
    const struct settings *settings = all->settings;
    const struct storage *storage = all->storage;
    struct session_store *store = storage->sessions;
    struct audit_log *audit = storage->audit;

    all->profiles =
        profiles_new(loop, storage->profiles, all->identities, audit, all->data->live_fd);
    all->late_timestamps = late_timestamps_new(loop, settings, all->data, audit, store);
    build_sessions(
        all, sealer_new(loop, settings, all->data, all->disk, audit, store, all->late_timestamps));

    all->metrics = metrics_new(settings, all->registry, all->starting, all->pool, storage->cluster);
    webhooks_start(loop, settings, all->address.authority, storage->outbox, all->registry);

    all->records = records_new(loop, store, storage->cluster, all->registry);
    all->retention = retention_new(loop, all->data, audit, store, all->records);
    all->reviews = reviews_new(loop, audit, store, all->records, all->baselines);
    all->policy_advice = policy_advice_new(loop, all->data, audit, store, all->identities);
    all->evidence_reader = evidence_reader_new(loop, all->data, audit, store, all->records);
    all->reruns = reruns_new(loop, all->data, all->evidence_reader, all->starting);
    all->tool_runner = tool_runner_new(all->registry, all->settings->sandbox.uid);
    all->tool_browsers = tool_browsers_new(all->registry, all->starting);
    all->audit_reader = audit_reader_new(loop, all->data, store);
}

bool services_start(struct services *all, struct error *err) {
    struct recovery_needs recovery = {
        .data = all->data,
        .disk = all->disk,
        .store = all->storage->sessions,
        .identities = all->identities,
        .registry = all->registry,
        .capacity = all->capacity,
        .hosts = all->hosts,
        .lifecycle = all->lifecycle,
    };
    if (!all->storage->start(all->storage, all->address.authority, err) ||
        !recovery_start(recovery, err))
        return false;
    cgroups_clear_leftovers(all->cgroups);
    word_index_start(all->storage->sessions->words);
    retention_start(all->retention);
    late_timestamps_start(all->late_timestamps);
    return true;
}
