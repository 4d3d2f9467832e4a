#include "profiles/profile_folder.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"

#define FORMAT 1
#define METADATA "version.json"
#define DRAFT "draft"

struct scope {
    char text[140]; /* also the profile's path */
};

static struct scope scope_of(const struct profile_folder *profile) {
    struct scope scope;
    snprintf(scope.text, sizeof scope.text, "%s/%s", profile->identity, profile->context);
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

void profile_folder_new_key(const struct profile_folder *profile, struct vault_key *out) {
    vault_key_new(profile->storage_key, scope_of(profile).text, out);
}

bool profile_folder_rewrap(const struct profile_folder *profile, int fd,
                           const struct vault_key *key, int out_fd, struct error *err) {
    return vault_rewrap(fd, key, profile->storage_key, scope_of(profile).text, out_fd, err);
}

static bool collect_version(void *versions, const struct file_entry *entry, struct error *err) {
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
static json_t *version_numbers(const struct profile_folder *profile, struct error *err) {
    json_auto_t *versions = json_array();
    AUTO_FD int folder =
        file_open(profile->root_fd, scope_of(profile).text, O_RDONLY | O_DIRECTORY, err);
    bool ok = folder < 0 ? err->kind == ERR_NOT_FOUND
                         : file_walk(folder, 1, collect_version, versions, err);
    return ok ? json_incref(versions) : NULL;
}

bool profile_folder_latest(const struct profile_folder *profile, int64_t *version,
                           struct error *err) {
    json_auto_t *versions = version_numbers(profile, err);
    *version = json_integer_value(json_array_get(versions, 0));
    return versions != NULL;
}

static char *path_of(const struct profile_folder *profile, int64_t version, const char *name) {
    return memory_format("%s/%lld/%s", scope_of(profile).text, (long long)version, name);
}

json_t *profile_folder_list(const struct profile_folder *profile, struct error *err) {
    json_auto_t *versions = version_numbers(profile, err), *list = json_array();
    for (size_t i = 0; i < json_array_size(versions); i++) {
        json_t *number = json_array_get(versions, i);
        AUTO_FREE char *path = path_of(profile, json_integer_value(number), METADATA);
        AUTO_BYTES struct bytes text = {.limit = 64 * KIB};
        json_t *metadata = file_read(profile->root_fd, path, &text, err)
                               ? json_read_document(bytes_span(&text), err)
                               : NULL;
        json_array_append_new(
            list,
            metadata ? metadata : json_pack("{sO ss}", "version", number, "reason", "unreadable"));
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

bool profile_folder_has_room(const struct profile_folder *profile, struct error *err) {
    int count = 0;
    AUTO_FD int folder =
        file_open(profile->root_fd, profile->identity, O_RDONLY | O_DIRECTORY, err);
    if (folder < 0 || profile->is_cache || faccessat(folder, profile->context, F_OK, 0) == 0)
        return true;
    return file_walk(folder, 1, count_entry, &count, err);
}

bool profile_folder_blame_version(const struct profile_folder *profile, int64_t version,
                                  struct error *err) {
    return error_set(err, err->kind,
                     "version %lld of the profile %s: %s; roll back to an earlier one",
                     (long long)version, scope_of(profile).text, err->message);
}

int profile_folder_open(const struct profile_folder *profile, int64_t version, const char *part,
                        struct vault_key *key, struct error *err) {
    AUTO_FREE char *path = path_of(profile, version, part);
    AUTO_FD int fd = file_open(profile->root_fd, path, O_RDONLY, err);
    if (fd >= 0 && vault_key_of(fd, profile->storage_key, scope_of(profile).text, key, err))
        return take_fd(&fd);
    profile_folder_blame_version(profile, version, err);
    return -1;
}

json_t *profile_folder_read_jar(const struct profile_folder *profile, struct error *err) {
    int64_t version = 0;
    if (!profile_folder_latest(profile, &version, err))
        return NULL;
    if (!version)
        return json_pack("{s[] s[]}", "cookies", "origins");
    struct vault_key key;
    AUTO_FD int fd = profile_folder_open(profile, version, PROFILE_FOLDER_JAR, &key, err);
    json_t *jar = fd < 0 ? NULL : vault_read_json(fd, &key, PROFILE_FOLDER_JAR, err);
    if (!jar && fd >= 0)
        profile_folder_blame_version(profile, version, err);
    return jar;
}

/* The file becomes readable by all, because a host runs as another user. That is safe: the file is
 * encrypted, and other users cannot enter the folders. */
static bool add_part(int fd, int draft_fd, const char *part, json_t *metadata, struct error *err) {
    struct stat status;
    if (fchown(fd, geteuid(), getegid()) < 0 || fchmod(fd, 0444) < 0 || fsync(fd) < 0 ||
        fstat(fd, &status) < 0)
        return error_set(err, ERR_SYSTEM, "cannot store the profile: %m");
    json_put(metadata, "bytes", json_integer(json_int_or(metadata, "bytes", 0) + status.st_size));
    return file_link(fd, draft_fd, part, err);
}

static bool add_parts(int jar_fd, int site_fd, int draft_fd, json_t *metadata, struct error *err) {
    if (jar_fd >= 0 && !add_part(jar_fd, draft_fd, PROFILE_FOLDER_JAR, metadata, err))
        return false;
    return site_fd < 0 || add_part(site_fd, draft_fd, PROFILE_FOLDER_SITE, metadata, err);
}

static void prune(int folder, const json_t *older) {
    for (size_t i = PROFILE_FOLDER_KEPT_VERSIONS - 1; i < json_array_size(older); i++) {
        AUTO_FREE char *name = json_compact(json_array_get(older, i));
        struct error ignored; /* the next version tries again */
        file_remove_tree(folder, name, &ignored);
    }
}

static bool sync_parents(const struct profile_folder *profile, struct error *err) {
    return file_sync(profile->root_fd, profile->identity, O_DIRECTORY, err) &&
           file_sync(profile->root_fd, ".", O_DIRECTORY, err);
}

static int make_draft(int folder, struct error *err) {
    if (folder < 0 || !file_remove_tree(folder, DRAFT, err))
        return -1;
    return file_make_folder(folder, DRAFT, err);
}

static bool publish(const struct profile_folder *profile, int folder, int draft,
                    const json_t *metadata, bool is_first, struct error *err) {
    AUTO_FREE char *text = json_pretty(metadata),
                   *name = json_compact(json_at(metadata, "version"));
    if (!file_replace(draft, METADATA, span_of(text), 0600, err))
        return false;
    if (is_first && !sync_parents(profile, err))
        return false;
    if (!file_remove_tree(folder, name, err))
        return false;
    if (renameat(folder, DRAFT, folder, name) < 0 || fsync(folder) < 0)
        return error_set(err, ERR_SYSTEM, "cannot store the profile: %m");
    return true;
}

static json_t *add_version(const struct profile_folder *profile, int jar_fd, int site_fd,
                           const json_t *given, struct error *err) {
    struct vault_key key;
    if (!vault_key_of(jar_fd, profile->storage_key, scope_of(profile).text, &key, err))
        return NULL;
    json_auto_t *jar = vault_read_json(jar_fd, &key, PROFILE_FOLDER_JAR, err);
    json_auto_t *older = jar ? version_numbers(profile, err) : NULL;
    if (!older)
        return NULL;
    AUTO_FD int folder = file_make_folder(profile->root_fd, scope_of(profile).text, err);
    AUTO_FD int draft = make_draft(folder, err);
    json_int_t number = json_integer_value(json_array_get(older, 0)) + 1;
    json_auto_t *metadata = json_pack(
        "{si sI ss sI sb}", "formatVersion", FORMAT, "version", number, "createdAt",
        clock_format(clock_wall_ms()).text, "cookies",
        (json_int_t)json_array_size(json_object_get(jar, "cookies")), "siteData", site_fd >= 0);
    json_object_update_new(metadata, json_deep_copy(given));
    if (draft < 0 || !add_parts(jar_fd, site_fd, draft, metadata, err))
        return NULL;
    if (!publish(profile, folder, draft, metadata, number == 1, err))
        return NULL;
    prune(folder, older);
    return json_incref(metadata);
}

static json_t *add_with_site_of(const struct profile_folder *profile, int jar_fd, int64_t version,
                                const json_t *metadata, struct error *err) {
    struct vault_key key;
    AUTO_FD int site = profile_folder_open(profile, version, PROFILE_FOLDER_SITE, &key, err);
    if (site < 0 && err->kind != ERR_NOT_FOUND)
        return NULL;
    return add_version(profile, jar_fd, site, metadata, err);
}

json_t *profile_folder_commit(const struct profile_folder *profile, int jar_fd, int site_fd,
                              const json_t *metadata, struct error *err) {
    int64_t latest = 0;
    struct vault_key key;
    if (site_fd < 0 || lseek(site_fd, 0, SEEK_END) == 0) {
        if (!profile_folder_latest(profile, &latest, err))
            return NULL;
        return add_with_site_of(profile, jar_fd, latest, metadata, err);
    }
    if (!vault_key_of(site_fd, profile->storage_key, scope_of(profile).text, &key, err) ||
        !vault_check(site_fd, &key, PROFILE_FOLDER_SITE, err))
        return NULL;
    return add_version(profile, jar_fd, vault_is_empty(site_fd) ? -1 : site_fd, metadata, err);
}

json_t *profile_folder_commit_jar(const struct profile_folder *profile, const json_t *jar,
                                  const json_t *metadata, struct error *err) {
    struct vault_key key;
    profile_folder_new_key(profile, &key);
    AUTO_FREE char *name = memory_format(".%s %s", profile->identity, profile->context);
    unlinkat(profile->root_fd, name, 0); /* a crash may have left it linked to a version */
    AUTO_FD int fd = file_open(profile->root_fd, name, O_RDWR | O_CREAT | O_EXCL, err);
    bool written = fd >= 0 && profile_folder_has_room(profile, err) &&
                   vault_write_json(fd, &key, PROFILE_FOLDER_JAR, jar, err);
    json_t *made = written ? profile_folder_commit(profile, fd, -1, metadata, err) : NULL;
    unlinkat(profile->root_fd, name, 0);
    return made;
}

bool profile_folder_lacks_version(const struct profile_folder *profile, int64_t version,
                                  struct error *err) {
    return error_set(err, ERR_NOT_FOUND,
                     "the profile %s has no version %lld; choose one from the list of its versions",
                     scope_of(profile).text, (long long)version);
}

json_t *profile_folder_roll_back(const struct profile_folder *profile, int64_t version,
                                 const json_t *metadata, struct error *err) {
    struct vault_key key;
    AUTO_FD int jar = profile_folder_open(profile, version, PROFILE_FOLDER_JAR, &key, err);
    if (jar < 0 && err->kind == ERR_NOT_FOUND)
        profile_folder_lacks_version(profile, version, err);
    return jar < 0 ? NULL : add_with_site_of(profile, jar, version, metadata, err);
}

bool profile_folder_adopt(const struct profile_folder *profile, int jar_fd, int site_fd,
                          const json_t *metadata, struct error *err) {
    AUTO_FD int folder = file_make_folder(profile->root_fd, scope_of(profile).text, err);
    AUTO_FD int draft = make_draft(folder, err);
    json_auto_t *sizes = json_object(); /* the metadata has them already */
    if (draft < 0 || !add_parts(jar_fd, site_fd, draft, sizes, err))
        return false;
    return publish(profile, folder, draft, metadata, true, err);
}

bool profile_folder_keep_only(const struct profile_folder *profile, int64_t one, int64_t other,
                              struct error *err) {
    json_auto_t *versions = version_numbers(profile, err);
    if (!json_array_size(versions))
        return versions != NULL;
    AUTO_FD int folder =
        file_open(profile->root_fd, scope_of(profile).text, O_RDONLY | O_DIRECTORY, err);
    for (size_t i = 0; folder >= 0 && i < json_array_size(versions); i++) {
        int64_t number = json_integer_value(json_array_get(versions, i));
        AUTO_FREE char *name = json_compact(json_array_get(versions, i));
        if (number != one && number != other && !file_remove_tree(folder, name, err))
            return false;
    }
    return folder >= 0 && file_sync(folder, ".", O_DIRECTORY, err);
}
