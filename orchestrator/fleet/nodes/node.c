#include "orchestrator/fleet/nodes/node.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/data/fleet_secrets.h"
#include "orchestrator/s3/bucket_check.h"

#define MEMBERSHIP_FORMAT 1
#define LAYOUT_KEY "fleet.json" /* in the bucket */
#define LAYOUT_VERSION 1

struct digest node_mac(const struct node *node, const char *purpose, struct span content) {
    return mac_sign(&node->data->mac_key, purpose, content);
}

bool node_owns_elsewhere(const struct node *node, const char *id, char owner[NODE_NAME_SIZE]) {
    struct span rest = span_of(id);
    if (!id || !span_copy(span_cut(&rest, '-'), owner, NODE_NAME_SIZE) || !rest.len)
        return false;
    return text_is_name(owner) && !text_equals(owner, node->name);
}

static bool enrol(struct node *node, const char *bucket, struct error *err) {
    const struct data_folder *data = node->data;
    if (data_folder_was_used(data))
        return error_set(
            err, ERR_CONFLICT,
            "this data folder is that of a server which stood alone, and its sessions and "
            "identities would stay behind; give the node an empty one with --data");
    node->is_new = true;
    crypto_random_hex(node->instance, sizeof node->instance - 1);
    json_auto_t *membership =
        json_pack("{si ss ss ss}", "formatVersion", MEMBERSHIP_FORMAT, "bucket", bucket, "node",
                  node->name, "instance", node->instance);
    AUTO_FREE char *text = json_pretty(membership);
    return file_replace(data->fd, DATA_MEMBERSHIP, span_of(text), 0600, err);
}

/* A data folder may hold uploads that wait, so it stays with one bucket and one name. */
static bool find_instance(struct node *node, struct error *err) {
    const char *bucket = node->settings->bucket;
    AUTO_BYTES struct bytes text = {.limit = 64 * KIB};
    if (!file_read(node->data->fd, DATA_MEMBERSHIP, &text, err))
        return err->kind == ERR_NOT_FOUND && enrol(node, bucket, err);
    json_auto_t *membership = json_read_document(bytes_span(&text), err);
    TEXT_SET(node->instance, json_text_or(membership, "instance", ""));
    if (json_int_or(membership, "formatVersion", 0) != MEMBERSHIP_FORMAT ||
        !text_is_name(node->instance))
        return error_set(
            err, ERR_CONFLICT,
            DATA_MEMBERSHIP
            " in the data folder is damaged, or from a newer Vitrine; restore it, or upgrade");
    const char *its_bucket = json_text_or(membership, "bucket", "");
    const char *its_name = json_text_or(membership, "node", "");
    if (text_equals(its_bucket, bucket) && text_equals(its_name, node->name))
        return true;
    return error_set(err, ERR_CONFLICT,
                     "this data folder is that of the node %s of %s; start it as that, or choose "
                     "another with --data",
                     its_name, its_bucket);
}

static bool create_or_check(void *user, json_t *layout, struct error *err) {
    (void)user;
    if (!json_object_size(layout))
        json_put(layout, "layoutVersion", json_integer(LAYOUT_VERSION));
    return json_int_or(layout, "layoutVersion", 0) == LAYOUT_VERSION ||
           error_set(err, ERR_CONFLICT,
                     "the bucket has the layout of a newer Vitrine; upgrade this node");
}

/* This comes before the audit log is opened, because a retired key may have signed its head. */
static bool trust_keys(const struct node *node, struct error *err) {
    AUTO_FREE struct fleet_secrets *secrets = fleet_secrets_read(node->settings->secrets, err);
    return secrets && fleet_secrets_trust(secrets, node->data, err);
}

static bool join(struct node *node, struct error *err) {
    AUTO_DOCUMENT struct signed_document layout = {0};
    if (!bucket_check(node->bucket, err))
        return false;
    if (!signed_document_change(&node->documents, LAYOUT_KEY, create_or_check, NULL, &layout, err))
        return false;
    return find_instance(node, err) && trust_keys(node, err);
}

struct node *node_open(uv_loop_t *loop, const struct settings *settings,
                       const struct data_folder *data, struct error *err) {
    struct bucket *bucket = bucket_new(settings->fleet.bucket, settings->fleet.endpoint, err);
    if (!bucket)
        return NULL;
    struct node *node = memory_new(sizeof *node);
    *node = (struct node){.loop = loop,
                          .settings = &settings->fleet,
                          .data = data,
                          .bucket = bucket,
                          .documents = {bucket, &data->mac_key}};
    TEXT_SET(node->name, settings->node);
    node->certificate = fleet_certificate_new(&data->mac_key, err);
    if (node->certificate && join(node, err))
        return node;
    fleet_certificate_free(node->certificate);
    free(node);
    return NULL;
}
