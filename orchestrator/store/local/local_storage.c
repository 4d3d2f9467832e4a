#include "orchestrator/store/local/local_storage.h"

#include "base/memory.h"
#include "base/os/loop.h"
#include "orchestrator/data/catalog/catalog_migration.h"
#include "orchestrator/store/local/local_cluster.h"
#include "orchestrator/store/local/local_config.h"
#include "orchestrator/store/local/local_profiles.h"
#include "orchestrator/store/local/local_session_store.h"

struct local_storage {
    struct storage storage;
    char authority[64];
};

static bool start(struct storage *storage, const char *authority, struct error *err) {
    TEXT_SET(((struct local_storage *)storage)->authority, authority);
    return storage->config->ops->start(storage->config, err);
}

struct storage *local_storage_open(uv_loop_t *loop, const struct settings *settings,
                                   const struct data_folder *data, struct error *err) {
    struct catalog *catalog =
        catalog_open(loop, data->path, CATALOG_FILE, !data_folder_was_used(data), err);
    struct audit_log *audit = catalog ? audit_log_open(loop, data, err) : NULL;
    if (!audit || !catalog_migration_finish(catalog, settings, err))
        return NULL;
    struct serial *disk_work = serial_new(loop);
    struct config_store *config = local_config_open(loop, data, catalog, audit, disk_work, err);
    if (!config)
        return NULL;
    struct local_storage *local = memory_new(sizeof *local);
    local->storage = (struct storage){
        .audit = audit,
        .outbox = outbox_new(catalog),
        .config = config,
        .profiles = local_profiles_new(loop, data, disk_work),
        .sessions = local_session_store_new(loop, data, catalog, audit, settings->node),
        .cluster = local_cluster_new(loop, settings->node, local->authority),
        .start = start,
    };
    return &local->storage;
}
