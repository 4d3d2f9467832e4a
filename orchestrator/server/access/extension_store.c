#include "orchestrator/server/access/extension_store.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "identity/policy/extension_rules.h"
#include "identity/policy/policy.h"
#include "orchestrator/fleet/config/packages.h"
#include "orchestrator/server/sessions/pool.h"

#define INDEX "index.json"
#define DRAFT "package.new"
#define FORMAT 1

json_t *extension_store_list(const struct server *server, const char *identity) {
    return json_object_get(server->data.extensions, identity);
}

static json_t *find_by(const json_t *list, const char *field, const char *value) {
    size_t index;
    json_t *record;
    json_array_foreach (list, index, record)
        if (text_equals(json_text_at(record, field), value))
            return record;
    return NULL;
}

json_t *extension_store_find(const struct server *server, const char *identity, const char *name) {
    return find_by(extension_store_list(server, identity), "name", name);
}

json_t *extension_store_with(const json_t *records, const char *name, json_t *record) {
    json_t *list = json_array(), *each;
    size_t index;
    json_array_foreach (records, index, each)
        if (!text_equals(json_text_at(each, "name"), name))
            json_array_append(list, each);
    json_array_append(list, record);
    return list;
}

bool extension_store_check_fit(const json_t *policy, const json_t *records, struct error *err) {
    if (json_array_size(records) > EXTENSION_MAX_COUNT)
        return error_set(err, ERR_CONFLICT, "the identity has %d extensions already; remove one",
                         EXTENSION_MAX_COUNT);
    return extension_rules_check(policy, records, err);
}

json_t *extension_store_launch_settings(const struct server *server, const json_t *policy,
                                        const json_t *viewport) {
    json_t *settings = policy_launch_settings(policy, viewport);
    json_t *list = extension_store_list(server, json_text_at(policy, "name"));
    if (list) {
        json_object_set(settings, "identity", json_object_get(policy, "name"));
        json_object_set(settings, "extensions", list);
    }
    return settings;
}

int extension_store_open(const struct server *server, const json_t *record, struct error *err) {
    if (!packages_check_one(server->fleet, record, err))
        return -1;
    int fd =
        file_open(server->data.extensions_fd, json_text_or(record, "sha256", ""), O_RDONLY, err);
    if (fd < 0)
        error_set(err, ERR_UNAVAILABLE, "the file of the extension %s is lost; install it again",
                  json_text_or(record, "name", ""));
    return fd;
}

bool extension_store_keep(const struct server *server, int fd, const char *sha256,
                          struct error *err) {
    int folder = server->data.extensions_fd;
    unlinkat(folder, DRAFT, 0);
    /* An earlier copy may be damaged, or in force, so it is replaced in one step. */
    return file_link(fd, folder, DRAFT, err) &&
           (renameat(folder, DRAFT, folder, sha256) == 0 ||
            error_set(err, ERR_SYSTEM, "cannot store the package: %m"));
}

static bool remove_unused(void *user, const struct file_entry *entry, struct error *err) {
    (void)err;
    const char *identity;
    json_t *list;
    json_object_foreach ((json_t *)user, identity, list)
        if (find_by(list, "sha256", entry->name))
            return true;
    if (!text_equals(entry->name, INDEX))
        unlinkat(entry->dir_fd, entry->name, 0);
    return true;
}

struct saving {
    struct server *server;
    char identity[TEXT_NAME_SIZE];
    json_t *lists;       /* of all identities, as they are to be */
    char *text, *before; /* of the index */
    bool is_in_doubt;    /* which of the two is on the disk */
    void (*on_done)(void *user, const struct error *failure);
    void *user;
};

static bool sync_file(void *user, const struct file_entry *entry, struct error *err) {
    (void)user;
    AUTO_FD int fd = file_open(entry->dir_fd, entry->name, O_RDONLY, err);
    return fd < 0 || fsync(fd) == 0 || error_set(err, ERR_SYSTEM, "cannot write a package: %m");
}

static char *index_text(json_t *lists) {
    json_auto_t *index = json_pack("{si sO}", "formatVersion", FORMAT, "identities", lists);
    return json_pretty(index);
}

/* The index may have been replaced though its sync failed, and must not come into force at the next
 * start. */
static bool save(void *user, struct error *err) {
    struct saving *saving = user;
    int folder = saving->server->data.extensions_fd;
    struct error again;
    if (!file_walk(folder, 1, sync_file, NULL, err))
        return false;
    if (file_replace(folder, INDEX, span_of(saving->text), 0600, err))
        return true;
    saving->is_in_doubt = !file_replace(folder, INDEX, span_of(saving->before), 0600, &again);
    return false;
}

static void saved(void *user, const struct error *failure) {
    struct saving *saving = user;
    struct data_folder *data = &saving->server->data;
    struct error err;
    if (failure) {
        log_error("the list of extensions: %s", failure->message);
    } else {
        json_decref(data->extensions);
        data->extensions = json_incref(saving->lists);
        pool_forget(saving->server->pool, saving->identity);
    }
    if (!saving->is_in_doubt)
        file_walk(data->extensions_fd, 1, remove_unused, data->extensions, &err);
    saving->on_done(saving->user, failure);
    json_decref(saving->lists);
    free(saving->text);
    free(saving->before);
    free(saving);
}

void extension_store_set(struct server *server, const char *identity, json_t *list,
                         void (*on_done)(void *user, const struct error *failure), void *user) {
    json_t *lists = json_copy(server->data.extensions);
    if (json_array_size(list))
        json_object_set(lists, identity, list);
    else
        json_object_del(lists, identity);
    json_decref(list);
    struct saving *saving = memory_new(sizeof *saving);
    *saving = (struct saving){.server = server,
                              .lists = lists,
                              .text = index_text(lists),
                              .before = index_text(server->data.extensions),
                              .on_done = on_done,
                              .user = user};
    TEXT_SET(saving->identity, identity);
    serial_run(server->profile_work, save, saved, saving);
}

bool extension_store_load(struct server *server, struct error *err) {
    struct data_folder *data = &server->data;
    AUTO_BYTES struct bytes text = {.limit = 256 * MIB};
    data->extensions = json_object();
    if (!file_read(data->extensions_fd, INDEX, &text, err))
        return err->kind == ERR_NOT_FOUND;
    json_auto_t *index = json_read_document(bytes_span(&text), err);
    if (json_int_or(index, "formatVersion", 0) > FORMAT)
        return error_set(err, ERR_CONFLICT,
                         "extensions/" INDEX " is from a newer Vitrine; upgrade this one");
    if (!json_is_object(json_at(index, "identities")))
        return error_set(err, ERR_INVALID,
                         "extensions/" INDEX " is damaged; restore it from a backup, or remove it "
                         "and install the extensions again");
    const char *identity;
    json_t *list;
    json_object_foreach (json_at(index, "identities"), identity, list)
        if (json_object_get(server->identities, identity))
            json_object_set(data->extensions, identity, list);
    return true;
}
