#include "orchestrator/fleet/fleet.h"

#include "base/memory.h"
#include "base/os/loop.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/net/host.h"
#include "orchestrator/data/catalog/catalog.h"
#include "orchestrator/fleet/config/config_sync.h"
#include "orchestrator/fleet/nodes/fleet_cluster.h"
#include "orchestrator/fleet/profiles/fleet_profiles.h"
#include "orchestrator/fleet/records/fleet_session_store.h"
#include "orchestrator/fleet/records/snapshot_fetch.h"

struct fleet {
    struct storage storage;
    const struct settings *settings;
    struct peers *peers;
};

/* The address at which the other nodes reach this one. The caller frees it. */
static char *own_address(const struct settings *settings, const char *authority,
                         struct error *err) {
    struct url chosen = url_split(span_of(settings->fleet.address ?: settings->listen));
    struct url bound = url_split(span_of(authority));
    struct host host;
    if (!host_parse(chosen.host, &host, err))
        return NULL;
    if (!text_equals(host.name, "0.0.0.0") && !text_equals(host.name, "::"))
        return memory_text(host_format(&host, url_port(&chosen) ?: url_port(&bound)).text);
    error_set(err, ERR_INVALID,
              "other nodes cannot reach this one at %s; set fleet.address (VITRINE_ADDRESS) to an "
              "IP address and port by which they can",
              host.name);
    return NULL;
}

static bool start(struct storage *storage, const char *authority, struct error *err) {
    const struct fleet *fleet = (struct fleet *)storage;
    AUTO_FREE char *address = own_address(fleet->settings, authority, err);
    if (!address || !peers_start(fleet->peers, address, err))
        return false;
    if (!fleet_session_store_start(storage->sessions, err))
        return false;
    return storage->config->ops->start(storage->config, err);
}

static void is_stored(void *source, const char *id, void (*on_known)(void *user, bool is_stored),
                      void *user) {
    fleet_session_store_recall(((struct storage *)source)->sessions, id, on_known, user);
}

static size_t count_unsent(void *source) {
    const struct storage *storage = source;
    return fleet_profiles_count_unsent(storage->profiles) +
           fleet_session_store_count_unsent(storage->sessions);
}

static void begin_draining(void *source) {
    fleet_session_store_begin_draining(((struct storage *)source)->sessions);
}

struct storage *fleet_open(uv_loop_t *loop, const struct settings *settings,
                           const struct data_folder *data, struct disk *disk, struct error *err) {
    struct node *node = node_open(loop, settings, data, err);
    if (!node)
        return NULL;
    snapshot_fetch_catalog(node);
    struct catalog *catalog =
        catalog_open(loop, data->path, CATALOG_FILE, !data_folder_was_used(data), err);
    struct audit_log *audit = catalog ? audit_log_open(loop, data, err) : NULL;
    if (!audit)
        return NULL;
    struct serial *disk_work = serial_new(loop);
    struct config_store *config = config_sync_open(node, audit, disk_work, err);
    if (!config)
        return NULL;
    struct peers *peers = peers_new(node);
    struct profile_store *profiles = fleet_profiles_open(node, peers, config, disk_work, err);
    if (!profiles)
        return NULL;

    struct fleet *fleet = memory_new(sizeof *fleet);
    struct fleet_uploads uploads = {is_stored, count_unsent, begin_draining, &fleet->storage};
    fleet->settings = settings;
    fleet->peers = peers;
    fleet->storage = (struct storage){
        .audit = audit,
        .outbox = outbox_new(catalog),
        .config = config,
        .profiles = profiles,
        .sessions = fleet_session_store_new(node, peers, catalog, audit, disk),
        .cluster = fleet_cluster_new(node, peers, uploads),
        .start = start,
    };
    return &fleet->storage;
}
