#include "orchestrator/fleet/records/audit_copy.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/fleet/nodes/heartbeat.h"
#include "orchestrator/fleet/records/audit_segment.h"
#include "orchestrator/fleet/records/evidence_transfer.h"
#include "orchestrator/s3/bucket_list.h"
#include "orchestrator/s3/parallel_requests.h"

#define MAX_SEGMENTS 500000
#define ATTEMPTS 3 /* parts may give way to their whole between the listing and the reading */

struct copy {
    const struct node *self;
    const struct disk *disk;
    result_fn *on_fetched;
    void *user;
    char node[TEXT_NAME_SIZE], instance[TEXT_NAME_SIZE]; /* whose log it is */
    char path[64];
    int fd;
    json_t *segments; /* by instance, then by the offset at which they start: {key, from, to} */
    json_t *ages;     /* by instance, of its youngest segment */
    size_t count;
    struct signed_document end; /* of an imported log */
    struct error problem;
};

static bool note_segment(void *user, const struct bucket_entry *entry, struct error *err) {
    struct copy *copy = user;
    struct span rest = span_from(span_of(entry->key), strlen("audit//") + strlen(copy->node));
    struct span fields[4];
    char instance[TEXT_NAME_SIZE];
    int64_t from, to;
    span_copy(span_cut(&rest, '/'), instance, sizeof instance);
    for (size_t i = 0; i < COUNT(fields); i++)
        fields[i] = rest.data ? span_cut(&rest, '-') : SPAN("");
    if (!text_is_name(instance) || !text_to_number(fields[2], 0, INT64_MAX / 2, &from) ||
        !text_to_number(fields[3], from + 1, from + AUDIT_BLOCK_BYTES, &to))
        return true;
    if (++copy->count > MAX_SEGMENTS)
        return error_set(err, ERR_TOO_LARGE,
                         "that node's logs have over %d segments; read them from the bucket",
                         MAX_SEGMENTS);
    const json_t *age = json_object_get(copy->ages, instance);
    if (!age)
        json_object_set_new(copy->segments, instance, json_object());
    if (!age || entry->age_ms < json_integer_value(age))
        json_object_set_new(copy->ages, instance, json_integer(entry->age_ms));
    json_t *segments = json_object_get(copy->segments, instance);
    AUTO_FREE char *start = memory_format("%lld", (long long)from);
    if (json_int_or(json_object_get(segments, start), "to", 0) < to)
        json_object_set_new(segments, start,
                            json_pack("{so sI sI}", "key", json_clean(entry->key), "from",
                                      (json_int_t)from, "to", (json_int_t)to));
    return true;
}

static bool choose_instance(struct copy *copy, struct error *err) {
    const char *instance, *youngest = "";
    json_t *age;
    json_object_foreach (copy->ages, instance, age)
        if (!*youngest ||
            json_integer_value(age) < json_integer_value(json_object_get(copy->ages, youngest)))
            youngest = instance;
    if (!*copy->instance)
        TEXT_SET(copy->instance, youngest);
    return json_object_get(copy->segments, copy->instance) ||
           error_set(err, ERR_NOT_FOUND,
                     "the bucket has no audit log of a node %s%s%s; check the name", copy->node,
                     *copy->instance ? " with the instance " : "", copy->instance);
}

static int by_start(const json_t *a, const json_t *b, void *unused) {
    (void)unused;
    int64_t left = json_int_or(a, "from", 0), right = json_int_or(b, "from", 0);
    return (left > right) - (left < right);
}

/* Chooses the segments that add something, up to the first gap. */
static json_t *choose_segments(struct copy *copy, int64_t *size) {
    json_auto_t *all = json_sorted_values(json_object_get(copy->segments, copy->instance), SIZE_MAX,
                                          by_start, NULL);
    json_t *chosen = json_array(), *segment;
    size_t index;
    json_array_foreach (all, index, segment) {
        if (json_int_or(segment, "from", 0) > *size) {
            error_set(&copy->problem, ERR_SYSTEM, "lacks its bytes %lld to %lld in the bucket",
                      (long long)*size, (long long)json_int_or(segment, "from", 0));
            break;
        }
        if (json_int_or(segment, "to", 0) > *size) {
            json_array_append(chosen, segment);
            *size = json_int_or(segment, "to", 0);
        }
    }
    return chosen;
}

static bool read_segment(void *user, json_t *segment, struct error *err) {
    const struct copy *copy = user;
    const char *key = json_text_at(segment, "key");
    int64_t from = json_int_or(segment, "from", 0);
    AUTO_BYTES struct bytes content = {.limit = 2 * AUDIT_BLOCK_BYTES};
    if (!audit_segment_get(copy->self, (struct audit_place){copy->node, copy->instance, from}, key,
                           &content, err))
        return false;
    return pwrite(copy->fd, content.data, content.len, from) == (ssize_t)content.len ||
           error_set(err, ERR_SYSTEM, "cannot write a copy of the log: %m");
}

static bool read_end(struct copy *copy, json_t *sent, struct error *err) {
    if (!text_equals(copy->node, AUDIT_IMPORTED_NODE))
        return true;
    AUTO_FREE char *key = audit_segment_end_key(copy->instance);
    if (signed_document_read(&copy->self->documents, key, &copy->end, err))
        return json_object_set(sent, copy->instance, json_at(copy->end.content, "bytes")) == 0;
    error_set(&copy->problem, ERR_SYSTEM, "may have been cut short: %s is missing or damaged", key);
    return err->kind == ERR_NOT_FOUND || err->kind == ERR_INVALID;
}

static bool assemble_once(struct copy *copy, struct error *err) {
    AUTO_FREE char *prefix = memory_format("audit/%s/", copy->node);
    json_object_clear(copy->segments);
    json_object_clear(copy->ages);
    copy->count = 0;
    copy->problem.kind = 0;
    json_auto_t *sent = json_object(); /* read first, as the log only grows */
    if (!heartbeat_audit_bytes(copy->self, copy->node, sent, err) ||
        !bucket_list(copy->self->bucket, prefix, NULL, note_segment, copy, err) ||
        !choose_instance(copy, err) || !read_end(copy, sent, err))
        return false;
    int64_t size = 0;
    json_auto_t *chosen = choose_segments(copy, &size);
    json_int_t due = json_integer_value(json_object_get(sent, copy->instance));
    if (!copy->problem.kind && size < due)
        error_set(&copy->problem, ERR_SYSTEM,
                  "was cut short: the node had sent %lld bytes, and the bucket has %lld",
                  (long long)due, (long long)size);
    if (file_free_bytes(copy->self->data->fd) - size < 2 * disk_low_bytes(copy->disk))
        return error_set(err, ERR_UNAVAILABLE, "this node's disk has no room for that log");
    if (parallel_requests_over(chosen, read_segment, copy, err))
        return true;
    copy->problem = *err;
    return (err->kind == ERR_INVALID || err->kind == ERR_NOT_FOUND) && ftruncate(copy->fd, 0) == 0;
}

static bool assemble(void *user, struct error *err) {
    struct copy *copy = user;
    copy->fd = file_open(copy->self->data->fd, copy->path, O_WRONLY | O_CREAT, err);
    bool ok = copy->fd >= 0;
    for (int attempt = 0; ok && attempt < ATTEMPTS && (!attempt || copy->problem.kind); attempt++)
        ok = assemble_once(copy, err);
    drop_fd(&copy->fd);
    return ok;
}

static void on_assembled(void *user, const struct error *failure) {
    AUTO_FREE struct copy *copy = user;
    json_t *instances = json_array(), *age;
    const char *instance;
    json_object_foreach (copy->ages, instance, age)
        json_array_append_new(instances, json_string(instance));
    json_auto_t *result =
        json_pack("{ss so* s{ss ss so}}", "log", copy->path, "problem",
                  json_clean(copy->problem.kind ? copy->problem.message : NULL), "about", "node",
                  copy->node, "instance", copy->instance, "instances", instances);
    json_object_set(json_at(result, "about"), "notUploaded",
                    json_at(copy->end.content, "notUploaded"));
    if (failure)
        unlinkat(copy->self->data->fd, copy->path, 0);
    copy->on_fetched(copy->user, failure ? NULL : result, failure);
    json_decref(copy->segments);
    json_decref(copy->ages);
    signed_document_clear(&copy->end);
}

void audit_copy_fetch(const struct node *node, const struct disk *disk, struct workers *workers,
                      const char *name, const char *instance, result_fn *on_fetched, void *user) {
    static const struct error unnamed = {
        ERR_INVALID, "give a node, and perhaps its instance; each is " TEXT_NAME_RULE};
    if (!instance && (!name || text_equals(name, node->name))) {
        callback_result(node->loop, on_fetched, user, json_object(), NULL);
        return;
    }
    if (!name || !text_is_name(name) || (instance && !text_is_name(instance))) {
        callback_result(node->loop, on_fetched, user, NULL, &unnamed);
        return;
    }
    struct copy *copy = memory_new(sizeof *copy);
    *copy = (struct copy){node,
                          disk,
                          on_fetched,
                          user,
                          .path = EVIDENCE_TRANSIT "/audit-",
                          .segments = json_object(),
                          .ages = json_object()};
    TEXT_SET(copy->node, name);
    TEXT_SET(copy->instance, instance ?: "");
    crypto_random_hex(copy->path + strlen(copy->path), 16);
    workers_run(workers, assemble, on_assembled, copy);
}
