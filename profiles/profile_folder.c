#include "profiles/profile_folder.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"

#define FORMAT 1
#define NOTE "version.json"
#define DRAFT "draft"

struct scope {
    char text[140]; /* also the profile's path */
};

static struct scope scope_of(const struct profile_folder *store) {
    struct scope scope;
    snprintf(scope.text, sizeof scope.text, "%s/%s", store->identity, store->context);
    return scope;
}

struct profile_folder_name profile_folder_offer_context(const char *context) {
    struct profile_folder_name name;
    if (strlen(context) + sizeof PROFILE_FOLDER_OFFER_SUFFIX <= sizeof name.text)
        snprintf(name.text, sizeof name.text, "%s" PROFILE_FOLDER_OFFER_SUFFIX, context);
    else
        snprintf(name.text, sizeof name.text, "%.40s-%.15s" PROFILE_FOLDER_OFFER_SUFFIX, context,
                 crypto_digest(span_of(context)).hex);
    return name;
}

void profile_folder_new_key(const struct profile_folder *store, struct vault_key *out) {
    vault_key_new(store->storage_key, scope_of(store).text, out);
}

static bool note_version(void *versions, const struct file_entry *entry, struct error *err) {
    (void)err;
    int64_t number = 0;
    size_t at = 0;
    if (!text_to_number(span_of(entry->name), 1, INT32_MAX, &number))
        return true;
    while (json_integer_value(json_array_get(versions, at)) > number)
        at++;
    return json_array_insert_new(versions, at, json_integer(number)) == 0;
}

/* Newest first. */
static json_t *version_numbers(const struct profile_folder *store, struct error *err) {
    json_auto_t *versions = json_array();
    AUTO_FD int folder =
        file_open(store->root_fd, scope_of(store).text, O_RDONLY | O_DIRECTORY, err);
    bool ok =
        folder < 0 ? err->kind == ERR_NOT_FOUND : file_walk(folder, 1, note_version, versions, err);
    return ok ? json_incref(versions) : NULL;
}

bool profile_folder_latest(const struct profile_folder *store, int64_t *version,
                           struct error *err) {
    json_auto_t *versions = version_numbers(store, err);
    *version = json_integer_value(json_array_get(versions, 0));
    return versions != NULL;
}

static char *path_of(const struct profile_folder *store, int64_t version, const char *name) {
    return memory_format("%s/%lld/%s", scope_of(store).text, (long long)version, name);
}

json_t *profile_folder_list(const struct profile_folder *store, struct error *err) {
    json_auto_t *versions = version_numbers(store, err), *list = json_array();
    for (size_t i = 0; i < json_array_size(versions); i++) {
        json_t *number = json_array_get(versions, i);
        AUTO_FREE char *path = path_of(store, json_integer_value(number), NOTE);
        AUTO_BYTES struct bytes text = {.limit = 64 * KIB};
        json_t *note = file_read(store->root_fd, path, &text, err)
                           ? json_read_document(bytes_span(&text), err)
                           : NULL;
        json_array_append_new(
            list, note ? note : json_pack("{sO ss}", "version", number, "reason", "unreadable"));
    }
    return versions ? json_incref(list) : NULL;
}

bool profile_folder_is_full(struct error *err) {
    return error_set(err, ERR_CONFLICT,
                     "the identity has its limit of %d contexts; use one of them, or delete one",
                     PROFILE_FOLDER_MAX_CONTEXTS);
}

static bool count_entry(void *count, const struct file_entry *entry, struct error *err) {
    (void)entry;
    return ++*(int *)count < PROFILE_FOLDER_MAX_CONTEXTS || profile_folder_is_full(err);
}

bool profile_folder_has_room(const struct profile_folder *store, struct error *err) {
    int count = 0;
    AUTO_FD int folder = file_open(store->root_fd, store->identity, O_RDONLY | O_DIRECTORY, err);
    return folder < 0 || store->is_cache || faccessat(folder, store->context, F_OK, 0) == 0 ||
           file_walk(folder, 1, count_entry, &count, err);
}

bool profile_folder_blame_version(const struct profile_folder *store, int64_t version,
                                  struct error *err) {
    return error_set(err, err->kind,
                     "version %lld of the profile %s: %s; `vitrine profile rollback` brings an "
                     "earlier one back",
                     (long long)version, scope_of(store).text, err->message);
}

int profile_folder_open(const struct profile_folder *store, int64_t version, const char *part,
                        struct vault_key *key, struct error *err) {
    AUTO_FREE char *path = path_of(store, version, part);
    AUTO_FD int fd = file_open(store->root_fd, path, O_RDONLY, err);
    if (fd >= 0 && vault_key_of(fd, store->storage_key, scope_of(store).text, key, err))
        return take_fd(&fd);
    profile_folder_blame_version(store, version, err);
    return -1;
}

json_t *profile_folder_read_jar(const struct profile_folder *store, struct error *err) {
    int64_t version = 0;
    if (!profile_folder_latest(store, &version, err))
        return NULL;
    if (!version)
        return json_pack("{s[] s[]}", "cookies", "origins");
    struct vault_key key;
    AUTO_FD int fd = profile_folder_open(store, version, PROFILE_FOLDER_JAR, &key, err);
    json_t *jar = fd < 0 ? NULL : vault_read_json(fd, &key, PROFILE_FOLDER_JAR, err);
    if (!jar && fd >= 0)
        profile_folder_blame_version(store, version, err);
    return jar;
}

/* Readable by all, for a host that runs as another user: it is encrypted, and the folders are shut.
 */
static bool add_part(int fd, int draft_fd, const char *part, json_t *note, struct error *err) {
    struct stat status;
    if (fchown(fd, geteuid(), getegid()) < 0 || fchmod(fd, 0444) < 0 || fsync(fd) < 0 ||
        fstat(fd, &status) < 0)
        return error_set(err, ERR_SYSTEM, "cannot store the profile: %m");
    json_put(note, "bytes", json_integer(json_int_or(note, "bytes", 0) + status.st_size));
    return file_link(fd, draft_fd, part, err);
}

static void prune(int folder, const json_t *older) {
    for (size_t i = PROFILE_FOLDER_KEPT_VERSIONS - 1; i < json_array_size(older); i++) {
        AUTO_FREE char *name = json_compact(json_array_get(older, i));
        struct error ignored; /* the next version tries again */
        file_remove_tree(folder, name, &ignored);
    }
}

static bool sync_parents(const struct profile_folder *store, struct error *err) {
    return file_sync(store->root_fd, store->identity, O_DIRECTORY, err) &&
           file_sync(store->root_fd, ".", O_DIRECTORY, err);
}

static int make_draft(int folder, struct error *err) {
    return folder >= 0 && file_remove_tree(folder, DRAFT, err)
               ? file_make_folder(folder, DRAFT, err)
               : -1;
}

static bool publish(const struct profile_folder *store, int folder, int draft, const json_t *note,
                    bool is_first, struct error *err) {
    AUTO_FREE char *text = json_pretty(note), *name = json_compact(json_at(note, "version"));
    return file_replace(draft, NOTE, span_of(text), 0600, err) &&
           (!is_first || sync_parents(store, err)) && file_remove_tree(folder, name, err) &&
           ((renameat(folder, DRAFT, folder, name) == 0 && fsync(folder) == 0) ||
            error_set(err, ERR_SYSTEM, "cannot store the profile: %m"));
}

static json_t *add_version(const struct profile_folder *store, int jar_fd, int site_fd,
                           const json_t *given, struct error *err) {
    struct vault_key key;
    json_auto_t *jar = vault_key_of(jar_fd, store->storage_key, scope_of(store).text, &key, err)
                           ? vault_read_json(jar_fd, &key, PROFILE_FOLDER_JAR, err)
                           : NULL;
    json_auto_t *older = jar ? version_numbers(store, err) : NULL;
    AUTO_FD int folder = older ? file_make_folder(store->root_fd, scope_of(store).text, err) : -1;
    AUTO_FD int draft = make_draft(folder, err);
    json_int_t number = json_integer_value(json_array_get(older, 0)) + 1;
    json_auto_t *note = json_pack("{si sI ss sI sb}", "formatVersion", FORMAT, "version", number,
                                  "createdAt", clock_format(clock_wall_ms()).text, "cookies",
                                  (json_int_t)json_array_size(json_object_get(jar, "cookies")),
                                  "siteData", site_fd >= 0);
    json_object_update_new(note, json_deep_copy(given));
    if (draft < 0 || !add_part(jar_fd, draft, PROFILE_FOLDER_JAR, note, err) ||
        (site_fd >= 0 && !add_part(site_fd, draft, PROFILE_FOLDER_SITE, note, err)) ||
        !publish(store, folder, draft, note, number == 1, err))
        return NULL;
    prune(folder, older);
    return json_incref(note);
}

static json_t *add_with_site_of(const struct profile_folder *store, int jar_fd, int64_t version,
                                const json_t *note, struct error *err) {
    struct vault_key key;
    AUTO_FD int site = profile_folder_open(store, version, PROFILE_FOLDER_SITE, &key, err);
    return site >= 0 || err->kind == ERR_NOT_FOUND ? add_version(store, jar_fd, site, note, err)
                                                   : NULL;
}

json_t *profile_folder_commit(const struct profile_folder *store, int jar_fd, int site_fd,
                              const json_t *note, struct error *err) {
    int64_t latest = 0;
    struct vault_key key;
    if (site_fd < 0 || lseek(site_fd, 0, SEEK_END) == 0)
        return profile_folder_latest(store, &latest, err)
                   ? add_with_site_of(store, jar_fd, latest, note, err)
                   : NULL;
    bool whole = vault_key_of(site_fd, store->storage_key, scope_of(store).text, &key, err) &&
                 vault_check(site_fd, &key, PROFILE_FOLDER_SITE, err);
    return whole ? add_version(store, jar_fd, vault_is_empty(site_fd) ? -1 : site_fd, note, err)
                 : NULL;
}

json_t *profile_folder_commit_jar(const struct profile_folder *store, const json_t *jar,
                                  const json_t *note, struct error *err) {
    struct vault_key key;
    profile_folder_new_key(store, &key);
    AUTO_FREE char *name = memory_format(".%s %s", store->identity, store->context);
    unlinkat(store->root_fd, name, 0); /* a crash may have left it linked to a version */
    AUTO_FD int fd = file_open(store->root_fd, name, O_RDWR | O_CREAT | O_EXCL, err);
    json_t *made = fd >= 0 && profile_folder_has_room(store, err) &&
                           vault_write_json(fd, &key, PROFILE_FOLDER_JAR, jar, err)
                       ? profile_folder_commit(store, fd, -1, note, err)
                       : NULL;
    unlinkat(store->root_fd, name, 0);
    return made;
}

bool profile_folder_lacks_version(const struct profile_folder *store, int64_t version,
                                  struct error *err) {
    return error_set(
        err, ERR_NOT_FOUND,
        "the profile %s has no version %lld; `vitrine profile list` shows those that are kept",
        scope_of(store).text, (long long)version);
}

json_t *profile_folder_roll_back(const struct profile_folder *store, int64_t version,
                                 const json_t *note, struct error *err) {
    struct vault_key key;
    AUTO_FD int jar = profile_folder_open(store, version, PROFILE_FOLDER_JAR, &key, err);
    if (jar < 0 && err->kind == ERR_NOT_FOUND)
        profile_folder_lacks_version(store, version, err);
    return jar < 0 ? NULL : add_with_site_of(store, jar, version, note, err);
}

bool profile_folder_adopt(const struct profile_folder *store, int jar_fd, int site_fd,
                          const json_t *note, struct error *err) {
    AUTO_FD int folder = file_make_folder(store->root_fd, scope_of(store).text, err);
    AUTO_FD int draft = make_draft(folder, err);
    json_auto_t *sizes = json_object(); /* the note has them already */
    return draft >= 0 && (jar_fd < 0 || add_part(jar_fd, draft, PROFILE_FOLDER_JAR, sizes, err)) &&
           (site_fd < 0 || add_part(site_fd, draft, PROFILE_FOLDER_SITE, sizes, err)) &&
           publish(store, folder, draft, note, true, err);
}

bool profile_folder_keep_only(const struct profile_folder *store, int64_t one, int64_t other,
                              struct error *err) {
    json_auto_t *versions = version_numbers(store, err);
    if (!json_array_size(versions))
        return versions != NULL;
    AUTO_FD int folder =
        file_open(store->root_fd, scope_of(store).text, O_RDONLY | O_DIRECTORY, err);
    for (size_t i = 0; folder >= 0 && i < json_array_size(versions); i++) {
        int64_t number = json_integer_value(json_array_get(versions, i));
        AUTO_FREE char *name = json_compact(json_array_get(versions, i));
        if (number != one && number != other && !file_remove_tree(folder, name, err))
            return false;
    }
    return folder >= 0 && file_sync(folder, ".", O_DIRECTORY, err);
}
