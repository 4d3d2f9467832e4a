#include "orchestrator/fleet/records/audit_shipping.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/workers.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/fleet/records/session_index.h"
#include "orchestrator/fleet/records/session_store_parts.h"
#include "recorder/evidence/audit_check.h"

#define LOOK_MS 1000
#define HURRIED_LOOK_MS 50
#define BLOCK_KEY "audit/%s/%s/%08lld-%s-"

struct shipping {
    struct fleet *fleet;
    struct workers *workers;
    struct timer *look;
    int fd;
    int64_t sent, to;
    bool failing;
};

struct tidying {
    struct bucket *bucket;
    char *prefix;
};

char *audit_segment_key(const struct fleet *fleet, const char *node, const char *instance,
                        int64_t from, struct span content) {
    AUTO_FREE char *place = memory_format(
        BLOCK_KEY "%013lld-%013lld", node, instance, (long long)(from / AUDIT_BLOCK_BYTES),
        content.len == AUDIT_BLOCK_BYTES ? "whole" : "part", (long long)from,
        (long long)from + (long long)content.len);
    return memory_format("%s-%s.jsonl", place, fleet_mac(fleet, place, content).hex);
}

/* Only what is on the disk, or after a power cut the log could go on differently from its copy. */
static bool send_segment(void *user, struct error *err) {
    const struct shipping *shipping = user;
    const struct fleet *fleet = shipping->fleet;
    int64_t from =
        shipping->to % AUDIT_BLOCK_BYTES ? shipping->sent : shipping->to - AUDIT_BLOCK_BYTES;
    size_t len = (size_t)(shipping->to - from);
    AUTO_FREE char *content = memory_new(len);
    if (!audit_sync(fleet->server, err))
        return false;
    if (pread(shipping->fd, content, len, from) != (ssize_t)len)
        return error_set(err, ERR_SYSTEM, "cannot read " AUDIT_LOG);
    AUTO_FREE char *key =
        audit_segment_key(fleet, fleet->node, fleet->instance, from, (struct span){content, len});
    return bucket_put(fleet->bucket, key, (struct span){content, len}, NULL, NULL, err) &&
           session_index_set_progress(fleet, "auditBytes", shipping->to, err);
}

static bool remove_parts(void *user, struct error *err) {
    const struct tidying *tidying = user;
    return bucket_purge(tidying->bucket, tidying->prefix, false, err);
}

/* Parts that stay do no harm. */
static void parts_removed(void *user, const struct error *failure) {
    (void)failure;
    free(((struct tidying *)user)->prefix);
    free(user);
}

static void segment_sent(void *user, const struct error *failure) {
    struct shipping *shipping = user;
    const struct fleet *fleet = shipping->fleet;
    if (failure && !shipping->failing)
        log_error("the audit log waits for the bucket: %s", failure->message);
    shipping->failing = failure;
    bool filled_block = !failure && shipping->to % AUDIT_BLOCK_BYTES == 0;
    bool hurry = filled_block || (!failure && fleet->server->stopping);
    timer_start(shipping->look, hurry ? HURRIED_LOOK_MS : LOOK_MS);
    if (!failure)
        shipping->fleet->audit_sent_bytes = shipping->sent = shipping->to;
    if (!filled_block)
        return;
    struct tidying *tidying = memory_new(sizeof *tidying);
    *tidying = (struct tidying){
        fleet->bucket, memory_format(BLOCK_KEY, fleet->node, fleet->instance,
                                     (long long)(shipping->to / AUDIT_BLOCK_BYTES - 1), "part")};
    workers_run(fleet->archive->downloads, remove_parts, parts_removed, tidying);
}

static void look(void *user) {
    struct shipping *shipping = user;
    const struct server *server = shipping->fleet->server;
    int64_t block_end = (shipping->sent / AUDIT_BLOCK_BYTES + 1) * AUDIT_BLOCK_BYTES;
    shipping->to = audit_size(server) < block_end ? audit_size(server) : block_end;
    if (shipping->to > shipping->sent)
        workers_run(shipping->workers, send_segment, segment_sent, shipping);
    else
        timer_start(shipping->look, server->stopping ? HURRIED_LOOK_MS : LOOK_MS);
}

bool audit_shipping_is_behind(const struct fleet *fleet) {
    return fleet->archive->shipping->sent < audit_size(fleet->server);
}

bool audit_shipping_start(struct fleet *fleet, struct error *err) {
    int64_t sent;
    AUTO_FD int fd = file_open(fleet->server->data.fd, AUDIT_LOG, O_RDONLY, err);
    if (fd < 0 || !session_index_get_progress(fleet, "auditBytes", &sent, err))
        return false;
    if (sent > audit_size(fleet->server))
        return error_set(err, ERR_CONFLICT,
                         AUDIT_LOG " is shorter than what this node has sent of it; restore it "
                                   "from `vitrine audit --json --node %s` on another node",
                         fleet->node);
    struct shipping *shipping = fleet->archive->shipping = memory_new(sizeof *shipping);
    *shipping = (struct shipping){.fleet = fleet,
                                  .workers = workers_new(fleet->server->loop, 1),
                                  .look = timer_new(fleet->server->loop, look, shipping),
                                  .fd = take_fd(&fd),
                                  .sent = sent};
    fleet->audit_sent_bytes = sent;
    timer_start(shipping->look, 0);
    return true;
}
