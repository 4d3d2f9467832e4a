#include "orchestrator/fleet/fleet.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/data/fleet_secrets.h"
#include "orchestrator/fleet/config/config_sync.h"
#include "orchestrator/fleet/nodes/forwarding.h"
#include "orchestrator/fleet/nodes/peer_sessions.h"
#include "orchestrator/fleet/nodes/peers.h"
#include "orchestrator/fleet/profiles/leases.h"
#include "orchestrator/fleet/records/session_store.h"
#include "orchestrator/s3/signed_document.h"

#define MEMBERSHIP_FORMAT 1
#define CHARTER "fleet.json" /* in the bucket */
#define LAYOUT_VERSION 1
#define LEAVING_LOOK_MS 50

struct digest fleet_mac(const struct fleet *fleet, const char *purpose, struct span content) {
    const struct data_folder *data = &fleet->server->data;
    crypto_generichash_state state;
    unsigned char raw[crypto_generichash_BYTES];
    struct digest mac;
    crypto_generichash_init(&state, data->fleet_key, sizeof data->fleet_key, sizeof raw);
    crypto_generichash_update(&state, (const unsigned char *)purpose, strlen(purpose) + 1);
    crypto_generichash_update(&state, (const unsigned char *)content.data, content.len);
    crypto_generichash_final(&state, raw, sizeof raw);
    sodium_bin2hex(mac.hex, sizeof mac.hex, raw, sizeof raw);
    return mac;
}

static bool enrol(struct fleet *fleet, const char *bucket, struct error *err) {
    const struct data_folder *data = &fleet->server->data;
    if (data_folder_was_used(data))
        return error_set(
            err, ERR_CONFLICT,
            "this data folder is that of a server which stood alone, and its sessions and "
            "identities would stay behind; give the node an empty one with --data");
    fleet->is_new = true;
    crypto_random_hex(fleet->instance, sizeof fleet->instance - 1);
    json_auto_t *membership =
        json_pack("{si ss ss ss}", "formatVersion", MEMBERSHIP_FORMAT, "bucket", bucket, "node",
                  fleet->node, "instance", fleet->instance);
    AUTO_FREE char *text = json_pretty(membership);
    return file_replace(data->fd, DATA_MEMBERSHIP, span_of(text), 0600, err);
}

/* What waits in a data folder belongs to one bucket, under one name. */
static bool find_instance(struct fleet *fleet, struct error *err) {
    const char *bucket = json_text_at(fleet->server->settings, "fleet.bucket");
    AUTO_BYTES struct bytes text = {.limit = 64 * KIB};
    if (!file_read(fleet->server->data.fd, DATA_MEMBERSHIP, &text, err))
        return err->kind == ERR_NOT_FOUND && enrol(fleet, bucket, err);
    json_auto_t *membership = json_read_document(bytes_span(&text), err);
    TEXT_SET(fleet->instance, json_text_or(membership, "instance", ""));
    if (json_int_or(membership, "formatVersion", 0) != MEMBERSHIP_FORMAT ||
        !text_is_name(fleet->instance))
        return error_set(
            err, ERR_CONFLICT,
            DATA_MEMBERSHIP
            " in the data folder is damaged, or from a newer Vitrine; restore it, or upgrade");
    return (text_equals(json_text_at(membership, "bucket"), bucket) &&
            text_equals(json_text_at(membership, "node"), fleet->node)) ||
           error_set(err, ERR_CONFLICT,
                     "this data folder is that of the node %s of %s; start it as that, or choose "
                     "another with --data",
                     json_text_or(membership, "node", ""), json_text_or(membership, "bucket", ""));
}

static bool found_or_check(void *user, json_t *charter, struct error *err) {
    (void)user;
    if (!json_object_size(charter))
        json_put(charter, "layoutVersion", json_integer(LAYOUT_VERSION));
    return json_int_or(charter, "layoutVersion", 0) == LAYOUT_VERSION ||
           error_set(err, ERR_CONFLICT,
                     "the bucket has the layout of a newer Vitrine; upgrade this node");
}

/* Before the audit log is opened, whose head a key that is now retired may have signed. */
static bool trust_keys(const struct server *server, struct error *err) {
    AUTO_FREE struct fleet_secrets *secrets =
        fleet_secrets_read(json_text_at(server->settings, "fleet.secrets"), err);
    return secrets && fleet_secrets_trust(secrets, &server->data, err);
}

bool fleet_open(struct server *server, struct error *err) {
    const json_t *settings = json_object_get(server->settings, "fleet");
    if (!settings)
        return true; /* data_folder_open has refused the folder of a node */
    struct fleet *fleet = server->fleet = memory_new(sizeof *fleet);
    fleet->server = server;
    fleet->forwarding = forwarding_new(fleet);
    fleet->roster = peer_sessions_new(fleet);
    TEXT_SET(fleet->node, json_text_at(server->settings, "node"));
    AUTO_DOCUMENT struct signed_document charter = {0};
    fleet->bucket = bucket_new(settings, err);
    return fleet->bucket && bucket_check(fleet->bucket, err) &&
           signed_document_change(fleet, CHARTER, found_or_check, NULL, &charter, err) &&
           find_instance(fleet, err) && trust_keys(server, err);
}

bool fleet_start(struct fleet *fleet, struct error *err) {
    return !fleet || (peers_start(fleet, err) && leases_start(fleet, err) &&
                      archive_start(fleet, err) && config_sync_start(fleet, err));
}

bool fleet_may_admit(const struct fleet *fleet, struct error *err) {
    return !fleet || config_sync_may_admit(fleet, err);
}

size_t fleet_count_unsent(const struct fleet *fleet) {
    return leases_unsent(fleet->leases) + archive_count_unsent(fleet);
}

struct leaving {
    struct fleet *fleet;
    struct timer *look;
    int64_t until_steady_ms;
    void (*on_left)(void *user, bool whole);
    void *user;
    bool whole;
};

static void has_left(void *user) {
    AUTO_FREE struct leaving *leaving = user;
    leaving->on_left(leaving->user, leaving->whole);
}

static void leave_once_sent(void *user) {
    struct leaving *leaving = user;
    size_t unsent = fleet_count_unsent(leaving->fleet);
    if (unsent && clock_steady_ms() < leaving->until_steady_ms) {
        timer_start(leaving->look, LEAVING_LOOK_MS);
        return;
    }
    if (unsent)
        log_error("%zu uploads did not reach the bucket within fleet.uploadSeconds; keep the data "
                  "folder, "
                  "and start this node on it again",
                  unsent);
    leaving->whole = !unsent;
    timer_free(leaving->look);
    peers_leave(leaving->fleet->peers, has_left, leaving);
}

void fleet_leave(struct fleet *fleet, void (*on_left)(void *user, bool whole), void *user) {
    struct leaving *leaving = memory_new(sizeof *leaving);
    int64_t seconds = json_int_or(fleet->server->settings, "fleet.uploadSeconds", 0);
    *leaving = (struct leaving){fleet,
                                timer_new(fleet->server->loop, leave_once_sent, leaving),
                                clock_steady_ms() + 1000 * seconds,
                                on_left,
                                user,
                                false};
    timer_start(leaving->look, 0);
}
