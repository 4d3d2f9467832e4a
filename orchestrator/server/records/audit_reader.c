#include "orchestrator/server/records/audit_reader.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "orchestrator/server/records/evidence_check.h"
#include "recorder/evidence/audit_check.h"

struct audit_reader {
    uv_loop_t *loop;
    const struct data_folder *data;
    struct session_store *store;
};

/* It has one of the callbacks. */
struct reading {
    const struct audit_reader *reader;
    void *user;
    void (*on_open)(void *user, int fd, const struct error *failure);
    result_fn *on_checked;
    json_t *head; /* a string, or NULL */
    json_t *copy; /* what open_audit reported, if the log is another node's */
};

struct audit_reader *audit_reader_new(uv_loop_t *loop, const struct data_folder *data,
                                      struct session_store *store) {
    struct audit_reader *reader = memory_new(sizeof *reader);
    *reader = (struct audit_reader){loop, data, store};
    return reader;
}

static bool check_access(const struct principal *principal, struct error *err) {
    if (!principal_check(principal, RECORD_KEEPERS, NULL, err))
        return false;
    return !json_array_size(principal->identities) ||
           error_set(err, ERR_DENIED, "the audit log covers every identity, and this key does not");
}

static void begin(struct reading asked, const struct principal *principal, const char *node,
                  const char *instance, result_fn *on_log_found) {
    struct session_store *store = asked.reader->store;
    struct reading *reading = memory_new(sizeof *reading);
    struct error err;
    *reading = asked;
    if (check_access(principal, &err))
        store->ops->open_audit(store, node, instance, on_log_found, reading);
    else
        callback_result(asked.reader->loop, on_log_found, reading, NULL, &err);
}

static void reading_free(struct reading *reading) {
    if (reading->copy)
        unlinkat(reading->reader->data->fd, json_text_at(reading->copy, "log"), 0);
    json_decref(reading->copy);
    json_decref(reading->head);
    free(reading);
}

static int open_log(const struct reading *reading, struct error *err) {
    const json_t *copy = reading->copy;
    if (!json_at(copy, "problem"))
        return file_open(reading->reader->data->fd, json_text_or(copy, "log", AUDIT_LOG), O_RDONLY,
                         err);
    error_set(err, ERR_SYSTEM, "the audit log of the node %s %s; restore the bucket's objects",
              json_text_at(copy, "about.node"), json_text_at(copy, "problem"));
    return -1;
}

static void on_found_to_open(void *user, json_t *log, const struct error *failure) {
    struct reading *reading = user;
    struct error err;
    reading->copy = json_at(log, "log") ? json_incref(log) : NULL;
    int fd = failure ? -1 : open_log(reading, &err);
    if (fd < 0 && !failure)
        failure = &err;
    reading->on_open(reading->user, fd, failure);
    reading_free(reading);
}

void audit_reader_open(struct audit_reader *reader, const struct principal *principal,
                       const char *node, const char *instance,
                       void (*on_open)(void *user, int fd, const struct error *failure),
                       void *user) {
    begin((struct reading){reader, user, .on_open = on_open}, principal, node, instance,
          on_found_to_open);
}

static void on_report(void *user, json_t *report, const struct error *failure) {
    struct reading *reading = user;
    result_fn *on_checked = reading->on_checked;
    void *caller = reading->user;
    reading_free(reading); /* first, so that the copy has gone when the caller hears */
    on_checked(caller, report, failure);
}

static void on_found_to_check(void *user, json_t *log, const struct error *failure) {
    struct reading *reading = user;
    reading->copy = json_at(log, "log") ? json_incref(log) : NULL;
    if (failure)
        on_report(reading, NULL, failure);
    else
        evidence_check_run(reading->reader->loop, reading->reader->data->fd, "audit",
                           json_pack("{sO* sO*}", "head", reading->head, "copy", reading->copy),
                           on_report, reading);
}

void audit_reader_check(struct audit_reader *reader, const struct principal *principal,
                        const char *node, const char *instance, const char *head,
                        result_fn *on_checked, void *user) {
    begin((struct reading){reader, user, .on_checked = on_checked, .head = json_string(head)},
          principal, node, instance, on_found_to_check);
}
