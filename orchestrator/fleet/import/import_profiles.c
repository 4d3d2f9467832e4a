#include "orchestrator/fleet/import/import_profiles.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "orchestrator/fleet/profiles/bucket_contexts.h"
#include "orchestrator/s3/bucket_file.h"
#include "orchestrator/s3/bucket_list.h"
#include "orchestrator/store/config_edits.h"
#include "profiles/context.h"

#define TOKEN "import" /* in the place of a lease's, in the names of the files */

/* One identity, with the context that is being visited. */
struct visit {
    const struct import_job *job;
    bool writes;
    struct profile_folder from;
    struct profile_place to;
    json_t *index; /* as in _contexts.json */
    json_t *head;  /* the one to write */
    json_t *sent;  /* by the id of the server's vault, since versions share files */
};

static bool clash(const struct visit *visit, struct error *err) {
    return error_set(err, ERR_CONFLICT,
                     "the fleet already has the profile %s/%s; delete that one, or give the "
                     "server's identity another name with --rename-identity OLD=NEW",
                     visit->to.folder.identity, visit->to.folder.context);
}

static bool is_ours(const struct visit *visit, const json_t *head) {
    return text_equals(json_text_at(head, "import.instance"), visit->job->source->instance);
}

static bool is_in_use(const struct visit *visit, const json_t *head) {
    if (json_at(head, "lease"))
        return true;
    return is_ours(visit, head) ? head_latest(head) != json_int_or(head, "import.latest", 0)
                                : head_has_context(head);
}

static json_t *send_part(const struct visit *visit, int64_t version, int fd,
                         const struct vault_key *key, struct error *err) {
    const struct profile_folder *to = &visit->to.folder;
    AUTO_FD int copy = open(source_scratch_folder(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (copy < 0) {
        error_set(err, ERR_SYSTEM, "cannot make a temporary file: %m; set TMPDIR");
        return NULL;
    }
    if (!profile_folder_rewrap(to, fd, key, copy, err))
        return NULL;
    struct digest id = vault_id(copy);
    json_t *stored = bucket_put_file(
        visit->to.node->bucket, head_part_key(&visit->to, TOKEN, version, id.hex).text, copy, err);
    if (stored)
        json_put(stored, "id", json_string(id.hex));
    return stored;
}

/* A damaged version keeps its number and has no files, so that no session starts on an older one
 * without an admin's rollback. */
static bool add_version(const struct visit *visit, json_t *note, struct error *err) {
    static const char *const parts[] = {PROFILE_FOLDER_SITE, PROFILE_FOLDER_JAR};
    int64_t version = json_int_or(note, "version", 0);
    json_t *entry = json_pack("{sO}", "note", note);
    json_array_append_new(json_at(visit->head, "versions"), entry);
    for (size_t i = 0; i < COUNT(parts); i++) {
        struct vault_key key;
        AUTO_FD int fd = profile_folder_open(&visit->from, version, parts[i], &key, err);
        if (fd < 0 && err->kind == ERR_NOT_FOUND && text_equals(parts[i], PROFILE_FOLDER_SITE))
            continue;
        if (fd < 0 && err->kind != ERR_NOT_FOUND && err->kind != ERR_CONFLICT)
            return false;
        if (fd < 0) {
            import_warn(visit->job, json_sprintf("Left out the files of %s.", err->message));
            return true;
        }
        struct digest id = vault_id(fd);
        if (!json_object_get(visit->sent, id.hex) &&
            json_object_set_new(visit->sent, id.hex, send_part(visit, version, fd, &key, err)) != 0)
            return false;
        json_object_set(entry, parts[i], json_object_get(visit->sent, id.hex));
    }
    return true;
}

static bool replace_head(void *user, json_t *head, struct error *err) {
    const struct visit *visit = user;
    return is_in_use(visit, head) ? clash(visit, err) : json_object_update(head, visit->head) == 0;
}

/* The purge takes the files of an earlier attempt. */
static bool write_profile(struct visit *visit, json_t *notes, json_t *description,
                          struct signed_document *stored, struct error *err) {
    const struct node *node = visit->to.node;
    json_auto_t *sent = visit->sent = json_object();
    json_auto_t *head = visit->head =
        json_pack("{s[] sO* s{ss sI}}", "versions", "context", description, "import", "instance",
                  visit->job->source->instance, "latest",
                  (json_int_t)json_int_or(json_array_get(notes, 0), "version", 0));
    if (!bucket_purge(node->bucket, head_key(&visit->to, TOKEN "-").text, false, err))
        return false;
    for (size_t i = 0; i < json_array_size(notes); i++)
        if (!add_version(visit, json_array_get(notes, i), err))
            return false;
    return signed_document_change(&node->documents, head_key(&visit->to, HEAD_NAME).text,
                                  replace_head, visit, stored, err);
}

static bool visit_profile(struct visit *visit, json_t *notes, json_t *description,
                          struct error *err) {
    AUTO_DOCUMENT struct signed_document head = {0};
    if (!head_read(&visit->to, &head, err))
        return false;
    bool is_copied = is_ours(visit, head.content), is_used = is_in_use(visit, head.content);
    if (is_used && !is_copied)
        return clash(visit, err);
    json_object_set_new(visit->index, visit->from.context,
                        json_pack("{sO*}", "name", json_at(description, "name")));
    if (!visit->writes)
        return true;
    import_count(visit->job, "profiles");
    if (is_used) {
        import_warn(visit->job,
                    json_sprintf("The fleet has used the profile %s/%s since an earlier attempt, "
                                 "so it keeps its own versions of it.",
                                 visit->to.folder.identity, visit->to.folder.context));
        return true;
    }
    json_auto_t *its_notes = head_notes(head.content);
    return (is_copied && json_equal(notes, its_notes)) ||
           write_profile(visit, notes, description, &head, err);
}

static bool visit_context(void *user, const struct file_entry *entry, struct error *err) {
    struct visit *visit = user;
    if (!S_ISDIR(entry->stat.st_mode) || !text_is_name(entry->name))
        return true;
    TEXT_SET(visit->from.context, entry->name);
    TEXT_SET(visit->to.folder.context, entry->name);
    json_auto_t *notes = profile_folder_list(&visit->from, err);
    if (!notes)
        return false;
    if (!context_is_generated(entry->name))
        return !json_array_size(notes) || visit_profile(visit, notes, NULL, err);
    json_auto_t *description = context_describe(&visit->from, err);
    json_object_del(description, "updatedAt");
    import_rename(visit->job, "keys", description, "key");
    return description && visit_profile(visit, notes, description, err);
}

/* The profiles of an identity whose deletion was interrupted stay behind. */
static bool visit_identity(void *user, const struct file_entry *entry, struct error *err) {
    struct visit *visit = user;
    const struct import_job *job = visit->job;
    const char *name = import_name(job, "identities", entry->name);
    if (!S_ISDIR(entry->stat.st_mode) || (!config_identity(job->source->config, entry->name) &&
                                          !text_equals(entry->name, CONFIG_DEFAULT_IDENTITY)))
        return true;
    TEXT_SET(visit->from.identity, entry->name);
    TEXT_SET(visit->to.folder.identity, name);
    visit->to.generation = config_generation(job->config, name);
    json_auto_t *index = visit->index = json_object();
    AUTO_FD int folder = file_open(entry->dir_fd, entry->name, O_RDONLY | O_DIRECTORY, err);
    if (folder < 0 || !file_walk(folder, 1, visit_context, visit, err))
        return false;
    if (json_object_size(index) && !config_identity(job->source->config, entry->name) &&
        text_equals(name, entry->name) && config_identity(job->config, name))
        return error_set(err, ERR_CONFLICT,
                         "the logins of the server's identity \"default\" would come under the "
                         "fleet's policy for that name; pass --rename-identity default=NEW");
    return !json_object_size(index) ||
           (visit->writes ? bucket_contexts_add_all(&visit->to, index, err)
                          : bucket_contexts_check_all(&visit->to, index, err)) ||
           error_prefix(err, "the fleet's identity %s", name);
}

static bool visit_all(const struct import_job *job, bool writes, struct error *err) {
    const struct data_folder *data = &job->source->data;
    struct visit visit = {
        .job = job,
        .writes = writes,
        .from = {.root_fd = data->profiles_fd, .storage_key = data->storage_key},
        .to = {.node = job->node,
               .folder = {.root_fd = -1, .storage_key = job->node->data->storage_key}}};
    return data->profiles_fd < 0 || file_walk(data->profiles_fd, 1, visit_identity, &visit, err);
}

bool import_profiles_check(const struct import_job *job, struct error *err) {
    return visit_all(job, false, err);
}

bool import_profiles_copy(const struct import_job *job, struct error *err) {
    return visit_all(job, true, err);
}
