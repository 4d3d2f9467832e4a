#include "orchestrator/fleet/records/audit_shipping.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "orchestrator/fleet/records/audit_segment.h"
#include "orchestrator/s3/bucket_list.h"
#include "recorder/evidence/audit_check.h"

#define LOOK_MS 1000
#define HURRIED_LOOK_MS 50

struct audit_shipping {
    struct node *node;
    struct session_index *index;
    const struct audit_log *audit;
    struct workers *tidying, *sending;
    struct timer *look;
    int fd;
    int64_t sent, to; /* offsets: the end of what is sent, and of the segment that is being sent */
    bool is_failing, is_hurried;
};

struct tidying {
    struct bucket *bucket;
    char *prefix;
};

/* Only what has reached the disk is sent. Otherwise, after a power cut, the log could go on
 * differently from its copy. */
static bool send_segment(void *user, struct error *err) {
    const struct audit_shipping *shipping = user;
    const struct node *node = shipping->node;
    int64_t from =
        shipping->to % AUDIT_BLOCK_BYTES ? shipping->sent : shipping->to - AUDIT_BLOCK_BYTES;
    size_t len = (size_t)(shipping->to - from);
    AUTO_FREE char *content = memory_new(len);
    if (!audit_sync(shipping->audit, err))
        return false;
    if (pread(shipping->fd, content, len, from) != (ssize_t)len)
        return error_set(err, ERR_SYSTEM, "cannot read " AUDIT_LOG);
    struct audit_place place = {node->name, node->instance, from};
    return audit_segment_put(node, place, (struct span){content, len}, err) &&
           session_index_set_progress(shipping->index, "auditBytes", shipping->to, err);
}

static bool remove_parts(void *user, struct error *err) {
    const struct tidying *tidying = user;
    return bucket_purge(tidying->bucket, tidying->prefix, false, err);
}

/* Parts that stay do no harm. */
static void on_parts_removed(void *user, const struct error *failure) {
    (void)failure;
    free(((struct tidying *)user)->prefix);
    free(user);
}

static void on_segment_sent(void *user, const struct error *failure) {
    struct audit_shipping *shipping = user;
    const struct node *node = shipping->node;
    if (failure && !shipping->is_failing)
        log_error("the audit log waits for the bucket: %s", failure->message);
    shipping->is_failing = failure;
    bool filled_block = !failure && shipping->to % AUDIT_BLOCK_BYTES == 0;
    bool hurry = filled_block || (!failure && shipping->is_hurried);
    timer_start(shipping->look, hurry ? HURRIED_LOOK_MS : LOOK_MS);
    if (!failure)
        shipping->node->audit_sent_bytes = shipping->sent = shipping->to;
    if (!filled_block)
        return;
    struct tidying *tidying = memory_new(sizeof *tidying);
    struct audit_place block = {node->name, node->instance, shipping->to - AUDIT_BLOCK_BYTES};
    *tidying = (struct tidying){node->bucket, audit_segment_parts_key(block)};
    workers_run(shipping->tidying, remove_parts, on_parts_removed, tidying);
}

static void on_look_due(void *user) {
    struct audit_shipping *shipping = user;
    int64_t size = audit_size(shipping->audit);
    int64_t block_end = (shipping->sent / AUDIT_BLOCK_BYTES + 1) * AUDIT_BLOCK_BYTES;
    shipping->to = size < block_end ? size : block_end;
    if (shipping->to > shipping->sent)
        workers_run(shipping->sending, send_segment, on_segment_sent, shipping);
    else
        timer_start(shipping->look, shipping->is_hurried ? HURRIED_LOOK_MS : LOOK_MS);
}

bool audit_shipping_is_behind(const struct audit_shipping *shipping) {
    return shipping->sent < audit_size(shipping->audit);
}

void audit_shipping_hurry(struct audit_shipping *shipping) {
    shipping->is_hurried = true;
}

struct audit_shipping *audit_shipping_open(struct node *node, struct session_index *index,
                                           const struct audit_log *audit, struct workers *tidying,
                                           struct error *err) {
    int64_t sent;
    AUTO_FD int fd = file_open(node->data->fd, AUDIT_LOG, O_RDONLY, err);
    if (fd < 0 || !session_index_get_progress(index, "auditBytes", &sent, err))
        return NULL;
    if (sent > audit_size(audit)) {
        error_set(err, ERR_CONFLICT,
                  AUDIT_LOG " is shorter than what this node has sent of it; restore it "
                            "from `vitrine audit --json --node %s` on another node",
                  node->name);
        return NULL;
    }
    struct audit_shipping *shipping = memory_new(sizeof *shipping);
    *shipping = (struct audit_shipping){node,
                                        index,
                                        audit,
                                        tidying,
                                        .sending = workers_new(node->loop, 1),
                                        .look = timer_new(node->loop, on_look_due, shipping),
                                        .fd = take_fd(&fd),
                                        .sent = sent};
    node->audit_sent_bytes = sent;
    timer_start(shipping->look, 0);
    return shipping;
}
