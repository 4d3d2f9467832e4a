#include "recorder/evidence/audit_check.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "recorder/evidence/audit_head.h"
#include "recorder/evidence/bag.h"
#include "recorder/evidence/verify.h"
#include "recorder/log/action_log.h"

struct audit {
    const char *folder, *known_head;
    const struct trust *trust;
    struct action_chain chain;
    json_t *sealed; /* by id: its tag manifest's hash, or null once it is erased */
    json_t *copies; /* by id, of those that the bucket has: whether this node uploaded it */
    json_t *found, *problems;
    int64_t kept, erased, in_bucket;
    bool keeps_head;   /* the log says that its server does */
    json_t *head_lost; /* {entry, time} of the last start that found none */
};

static void add_problem(struct audit *audit, const char *file, const char *problem) {
    if (json_array_size(audit->problems) < VERIFY_MAX_PROBLEMS)
        json_array_append_new(audit->problems, json_pack("{so so}", "file", json_clean(file),
                                                         "problem", json_clean(problem)));
}

static void check_line(void *user, struct span line) {
    struct audit *audit = user;
    json_auto_t *entry = json_loadb(line.data, line.len, 0, NULL);
    const char *type = json_text_at(entry, "type"), *id = json_text_at(entry, "session");
    if (text_equals(audit->known_head, audit->chain.head.hex))
        audit->known_head = NULL;
    if (!action_line_is_signed(line, audit->trust->keys, audit->trust->count)) {
        AUTO_FREE char *problem =
            memory_format("entry %lld is not signed by a trusted key", (long long)audit->chain.seq);
        add_problem(audit, AUDIT_LOG, problem);
    } else if (json_bool_or(entry, "keepsHead", false) || text_equals(type, "audit.anchor")) {
        if (audit->keeps_head) {
            json_decref(audit->head_lost);
            audit->head_lost = json_pack("{sI sO*}", "entry", (json_int_t)audit->chain.seq, "time",
                                         json_at(entry, "time"));
        }
        audit->keeps_head = true;
    } else if (text_is_name(id) && (text_equals(type, "seal") || text_equals(type, "erase"))) {
        json_object_set(audit->sealed, id,
                        text_equals(type, "seal") ? json_at(entry, "sha256") : json_null());
    } else if (text_is_name(id) && (text_equals(type, "archive") || text_equals(type, "fetch"))) {
        if (!json_object_get(audit->sealed, id))
            json_object_set(audit->sealed, id, json_at(entry, "sha256"));
        if (!json_object_get(audit->copies, id))
            json_object_set_new(audit->copies, id, json_boolean(text_equals(type, "archive")));
    }
}

static bool collect_folder(void *user, const struct file_entry *entry, struct error *err) {
    (void)err;
    return json_object_set_new_nocheck(((struct audit *)user)->found, entry->name, json_true()) ==
           0;
}

static void check_session(struct audit *audit, int data_fd, const char *id,
                          const char *sealed_hash) {
    AUTO_FREE char *place = memory_format(AUDIT_SESSIONS "/%s", id),
                   *live = memory_format("live/%s", id);
    AUTO_FREE char *manifest = memory_format("%s/" BAG_TAG_MANIFEST, place),
                   *path = memory_format("%s/%s", audit->folder, place);
    AUTO_BYTES struct bytes text = {.limit = 4 * KIB};
    struct error err;
    if (faccessat(data_fd, live, F_OK, 0) == 0 && faccessat(data_fd, place, F_OK, 0) < 0)
        return; /* the entry comes just before the move */
    audit->kept++;
    if (faccessat(data_fd, place, F_OK, 0) < 0) {
        add_problem(audit, place, "is missing: it was sealed, and no erasure is on record");
        return;
    }
    if (!file_read(data_fd, manifest, &text, &err) ||
        !text_equals(crypto_digest(bytes_span(&text)).hex, sealed_hash))
        add_problem(audit, place, "is not the session that was sealed");
    json_auto_t *report = verify_bundle(path, audit->trust->keys, audit->trust->count, &err);
    if (!report)
        add_problem(audit, place, err.message);
    const json_t *first = json_array_get(json_object_get(report, "problems"), 0);
    if (first)
        add_problem(audit, json_text_at(first, "file"), json_text_at(first, "problem"));
}

/* A copy may be dropped at any moment, also while it is being read. */
static void check_copy(struct audit *audit, int data_fd, const char *id, const char *sealed_hash) {
    AUTO_FREE char *place = memory_format(AUDIT_SESSIONS "/%s", id);
    size_t problems = json_array_size(audit->problems);
    int64_t kept = audit->kept;
    if (faccessat(data_fd, place, F_OK, 0) == 0)
        check_session(audit, data_fd, id, sealed_hash);
    if (audit->kept > kept && faccessat(data_fd, place, F_OK, 0) == 0)
        return;
    while (json_array_size(audit->problems) > problems)
        json_array_remove(audit->problems, problems);
    audit->kept = kept;
    audit->in_bucket += json_is_true(json_object_get(audit->copies, id));
}

static void read_log(struct audit *audit, int fd) {
    struct error err;
    action_chain_init(&audit->chain);
    audit->chain.on_line = check_line;
    audit->chain.user = audit;
    if (!action_chain_read(&audit->chain, fd, &err))
        add_problem(audit, AUDIT_LOG, err.message);
    action_chain_clear(&audit->chain);
    if (audit->known_head)
        add_problem(audit, AUDIT_LOG,
                    "lacks the entry with the given head: it was cut short or replaced");
}

/* Reads the head first, so that a server which writes meanwhile cannot put it ahead of the log. */
static void read_log_and_head(struct audit *audit, int data_fd, int log_fd) {
    struct audit_head head;
    struct error err;
    bool has_head = audit_head_read(data_fd, audit->trust, &head, &err);
    read_log(audit, log_fd);
    if (has_head && !audit_head_is_in(&head, log_fd, &err))
        add_problem(audit, AUDIT_LOG, err.message);
    else if (!has_head && err.kind != ERR_NOT_FOUND)
        add_problem(audit, AUDIT_HEAD, err.message);
    else if (!has_head && (audit->keeps_head || !audit->chain.seq))
        add_problem(audit, AUDIT_HEAD, "is missing, so the log may have been cut short");
}

static json_t *make_report(struct audit *audit) {
    json_t *report = json_pack("{sb sI ss sI sI sO}", "ok", !json_array_size(audit->problems),
                               "entries", (json_int_t)audit->chain.seq, "head",
                               audit->chain.head.hex, "sessions", (json_int_t)audit->kept, "erased",
                               (json_int_t)audit->erased, "problems", audit->problems);
    if (audit->head_lost)
        json_put(report, "headLost", take_json(&audit->head_lost));
    if (json_object_size(audit->copies))
        json_put(report, "inBucket", json_integer(audit->in_bucket));
    return report;
}

json_t *audit_check(const char *data_folder, const struct trust *trust, const char *known_head,
                    struct error *err) {
    json_auto_t *sealed = json_object(), *copies = json_object(), *found = json_object(),
                *problems = json_array();
    struct audit audit = {data_folder,         known_head,       trust,
                          .sealed = sealed,    .copies = copies, .found = found,
                          .problems = problems};
    AUTO_FD int data = open(data_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FD int sessions = file_open(data, AUDIT_SESSIONS, O_RDONLY | O_DIRECTORY, err);
    /* The folders are listed first, because the server logs a seal before it moves the folder. */
    if (sessions >= 0 && !file_walk(sessions, 1, collect_folder, &audit, err))
        return NULL;
    AUTO_FD int log = file_open(data, AUDIT_LOG, O_RDONLY, err);
    if (log < 0)
        return NULL;
    read_log_and_head(&audit, data, log);
    const char *id;
    json_t *hash;
    json_object_foreach (sealed, id, hash) {
        audit.erased += json_is_null(hash);
        if (json_is_string(hash) && json_object_get(copies, id))
            check_copy(&audit, data, id, json_string_value(hash));
        else if (json_is_string(hash))
            check_session(&audit, data, id, json_string_value(hash));
    }
    json_object_foreach (found, id, hash)
        if (!json_object_get(sealed, id))
            add_problem(&audit, id, "is on disk, but the audit log has no seal for it");
    return make_report(&audit);
}

json_t *audit_check_copy(int log_fd, const struct trust *trust, const char *known_head,
                         const char *problem) {
    json_auto_t *sealed = json_object(), *copies = json_object(), *problems = json_array();
    struct audit audit = {
        NULL, known_head, trust, .sealed = sealed, .copies = copies, .problems = problems};
    if (problem)
        add_problem(&audit, AUDIT_LOG, problem);
    read_log(&audit, log_fd);
    json_int_t not_uploaded = 0;
    const char *id;
    json_t *hash;
    json_object_foreach (sealed, id, hash) {
        audit.erased += json_is_null(hash);
        audit.in_bucket += json_is_string(hash) && json_is_true(json_object_get(copies, id));
        not_uploaded += json_is_string(hash) && !json_object_get(copies, id);
    }
    json_t *report = make_report(&audit);
    json_object_update_new(report, json_pack("{sI sI}", "inBucket", (json_int_t)audit.in_bucket,
                                             "notUploaded", not_uploaded));
    return report;
}
