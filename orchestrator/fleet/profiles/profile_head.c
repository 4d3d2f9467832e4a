#include "orchestrator/fleet/profiles/profile_head.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/s3/bucket_file.h"

#define STALLED_MS 4000 /* a read gives up after 5 s without a byte */

static const char *const parts[] = {PROFILE_FOLDER_JAR, PROFILE_FOLDER_SITE};

struct head_key head_identity_key(const struct profile_place *place, const char *name) {
    struct head_key key;
    AUTO_FREE char *text = memory_format("profiles/%s/%lld/%s", place->folder.identity,
                                         (long long)place->generation, name);
    TEXT_SET(key.text, text);
    return key;
}

struct head_key head_key(const struct profile_place *place, const char *name) {
    AUTO_FREE char *path = memory_format("%s/%s", place->folder.context, name);
    return head_identity_key(place, path);
}

bool head_blame_bucket(struct error *err) {
    if (err->kind != ERR_CONFLICT && err->kind != ERR_SYSTEM)
        err->kind = err->kind == ERR_INVALID ? ERR_CONFLICT : ERR_UNAVAILABLE;
    return false;
}

/* SeaweedFS keeps a read waiting for 12 s if the object's last version is purged under it, as a
 * deleted context's head is, and answers the next read at once. So one that stalls is sent again.
 */
bool head_read(const struct profile_place *place, struct signed_document *head, struct error *err) {
    struct head_key key = head_key(place, HEAD_NAME);
    int64_t began_ms = clock_steady_ms();
    if (signed_document_read(&place->node->documents, key.text, head, err))
        return true;
    bool has_stalled = err->kind == ERR_UNAVAILABLE && clock_steady_ms() - began_ms >= STALLED_MS;
    if (has_stalled && signed_document_read(&place->node->documents, key.text, head, err))
        return true;
    if (err->kind != ERR_NOT_FOUND)
        return head_blame_bucket(err);
    signed_document_clear(head);
    return true;
}

static int64_t number_of(const json_t *entry) {
    return json_int_or(entry, "note.version", 0);
}

int64_t head_latest(const json_t *head) {
    return number_of(json_array_get(json_at(head, "versions"), 0));
}

const json_t *head_version(const json_t *head, int64_t version) {
    size_t index;
    json_t *entry;
    json_array_foreach (json_at(head, "versions"), index, entry)
        if (number_of(entry) == version)
            return entry;
    return NULL;
}

json_t *head_notes(const json_t *head) {
    size_t index;
    json_t *entry, *notes = json_array();
    json_array_foreach (json_at(head, "versions"), index, entry)
        json_array_append(notes, json_at(entry, "note"));
    return notes;
}

bool head_has_context(const json_t *head) {
    return json_at(head, "context") || head_latest(head);
}

/* -1 unless the folder has that very file there. */
static int open_same(const struct profile_folder *folder, int64_t version, const char *part,
                     const json_t *stored) {
    struct vault_key key;
    struct error ignored;
    AUTO_FD int fd = profile_folder_open(folder, version, part, &key, &ignored);
    return fd >= 0 && text_equals(vault_id(fd).hex, json_text_at(stored, "id")) ? take_fd(&fd) : -1;
}

static bool has_files(const struct profile_folder *folder, const json_t *entry) {
    for (size_t i = 0; entry && i < COUNT(parts); i++) {
        struct vault_key key;
        struct error err;
        AUTO_FD int fd = profile_folder_open(folder, number_of(entry), parts[i], &key, &err);
        const char *id = json_text_at(json_at(entry, parts[i]), "id");
        if (fd >= 0 && !text_equals(vault_id(fd).hex, id))
            return false;
        if (fd < 0 && (id || err.kind != ERR_NOT_FOUND))
            return false;
    }
    return true;
}

static const json_t *wanted_entry(const json_t *head, int64_t version) {
    return head_version(head, version == PROFILE_LATEST ? head_latest(head) : version);
}

bool head_is_cached(const struct profile_place *place, const json_t *head, int64_t version) {
    int64_t latest = 0;
    struct error ignored;
    return profile_folder_latest(&place->folder, &latest, &ignored) &&
           latest == head_latest(head) && has_files(&place->folder, wanted_entry(head, version));
}

static char *download_name(const struct profile_folder *folder, const char *part) {
    return memory_format(".%s %s %s", folder->identity, folder->context, part);
}

static bool get_part(const struct profile_place *place, const json_t *entry, const char *part,
                     int *out, struct error *err) {
    const struct profile_folder *folder = &place->folder;
    const json_t *stored = json_at(entry, part);
    int64_t latest = 0;
    if (!stored)
        return true;
    if (profile_folder_latest(folder, &latest, err))
        *out = open_same(folder, latest, part, stored);
    if (*out >= 0)
        return true;
    AUTO_FREE char *name = download_name(folder, part);
    unlinkat(folder->root_fd, name, 0); /* a crash may have left it linked to a version */
    if ((*out = file_open(folder->root_fd, name, O_RDWR | O_CREAT | O_EXCL, err)) < 0)
        return false;
    if (bucket_get_file(place->node->bucket, stored, *out, err))
        return true;
    if (err->kind != ERR_INVALID && err->kind != ERR_NOT_FOUND)
        return head_blame_bucket(err);
    err->kind = ERR_CONFLICT;
    return profile_folder_blame_version(folder, number_of(entry), err);
}

static bool fetch_entry(const struct profile_place *place, const json_t *entry, struct error *err) {
    AUTO_FD int jar = -1;
    AUTO_FD int site = -1;
    bool ok = get_part(place, entry, PROFILE_FOLDER_JAR, &jar, err) &&
              get_part(place, entry, PROFILE_FOLDER_SITE, &site, err) &&
              profile_folder_adopt(&place->folder, jar, site, json_at(entry, "note"), err);
    for (size_t i = 0; i < COUNT(parts); i++) {
        AUTO_FREE char *name = download_name(&place->folder, parts[i]);
        unlinkat(place->folder.root_fd, name, 0);
    }
    return ok;
}

bool head_fetch(const struct profile_place *place, const json_t *head, int64_t version,
                struct error *err) {
    const struct profile_folder *folder = &place->folder;
    const json_t *wanted = wanted_entry(head, version),
                 *latest = wanted_entry(head, PROFILE_LATEST);
    if (!has_files(folder, wanted) && !fetch_entry(place, wanted, err))
        return false;
    /* A rollback has to work when the latest version is damaged, and needs only its number. */
    if (!has_files(folder, latest) &&
        !profile_folder_adopt(folder, -1, -1, json_at(latest, "note"), err))
        return false;
    if (!profile_folder_keep_only(folder, number_of(latest), number_of(wanted), err))
        return false;
    return head_is_cached(place, head, version) ||
           error_set(err, ERR_CONFLICT,
                     "the profile %s/%s does not open with this node's secrets; give every node "
                     "the same",
                     folder->identity, folder->context);
}

static json_t *find_part(const json_t *entries, const char *field, const char *value) {
    size_t index;
    json_t *entry;
    json_array_foreach (entries, index, entry)
        for (size_t i = 0; i < COUNT(parts); i++)
            if (text_equals(json_text_at(json_at(entry, parts[i]), field), value))
                return json_at(entry, parts[i]);
    return NULL;
}

/* No name is used twice, so a late purge cannot take a file that is needed again. */
struct head_key head_part_key(const struct profile_place *place, const char *token, int64_t version,
                              const char *id) {
    AUTO_FREE char *name = memory_format("%s-%lld-%.16s", token, (long long)version, id);
    return head_key(place, name);
}

static bool upload_part(const struct profile_place *place, const json_t *known, const char *token,
                        json_t *entry, const char *part, struct error *err) {
    struct vault_key key;
    AUTO_FD int fd = profile_folder_open(&place->folder, number_of(entry), part, &key, err);
    if (fd < 0)
        return err->kind == ERR_NOT_FOUND;
    struct digest id = vault_id(fd);
    json_t *stored = json_deep_copy(find_part(known, "id", id.hex));
    if (!stored)
        stored =
            bucket_put_file(place->node->bucket,
                            head_part_key(place, token, number_of(entry), id.hex).text, fd, err);
    if (!stored)
        return head_blame_bucket(err);
    json_put(stored, "id", json_string(id.hex));
    json_put(entry, part, stored);
    return true;
}

json_t *head_upload(const struct profile_place *place, const json_t *head, const char *token,
                    struct error *err) {
    json_auto_t *notes = profile_folder_list(&place->folder, err), *sent = json_array();
    json_auto_t *known = json_array();
    json_array_extend(known, json_at(head, "versions"));
    for (size_t i = json_array_size(notes); i > 0; i--) {
        json_auto_t *entry = json_pack("{sO}", "note", json_array_get(notes, i - 1));
        if (number_of(entry) <= head_latest(head))
            continue;
        /* A version that is being pruned loses its jar first. */
        if (!upload_part(place, known, token, entry, PROFILE_FOLDER_SITE, err) ||
            !upload_part(place, known, token, entry, PROFILE_FOLDER_JAR, err))
            return NULL;
        if (json_at(entry, PROFILE_FOLDER_JAR)) {
            json_array_append(sent, entry);
            json_array_append(known, entry);
        }
    }
    return notes ? json_incref(sent) : NULL;
}

json_t *head_strays(const struct profile_place *place, const json_t *head, const char *token,
                    int64_t base) {
    struct error ignored;
    json_auto_t *notes = profile_folder_list(&place->folder, &ignored);
    json_t *note, *strays = json_array();
    size_t index;
    json_array_foreach (notes, index, note) {
        int64_t version = json_int_or(note, "version", 0);
        const json_t *kept = head_version(head, version);
        if (version <= base || (kept && has_files(&place->folder, kept)))
            continue;
        json_t *entry = json_pack("{sO}", "note", note);
        for (size_t i = 0; i < COUNT(parts); i++) {
            struct vault_key key;
            AUTO_FD int fd = profile_folder_open(&place->folder, version, parts[i], &key, &ignored);
            if (fd >= 0)
                json_put(entry, parts[i],
                         json_pack("{ss}", "key",
                                   head_part_key(place, token, version, vault_id(fd).hex).text));
        }
        json_array_append_new(strays, entry);
    }
    return strays;
}

json_t *head_unused_keys(const json_t *head, const json_t *entries) {
    size_t index;
    json_t *entry, *keys = json_array();
    json_array_foreach (entries, index, entry) {
        for (size_t i = 0; i < COUNT(parts); i++) {
            const char *key = json_text_at(json_at(entry, parts[i]), "key");
            if (key && !find_part(json_at(head, "versions"), "key", key) && !json_lists(keys, key))
                json_array_append_new(keys, json_string(key));
        }
    }
    return keys;
}
